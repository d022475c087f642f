// Sorts the document ids inside each fixed-size page of an inverted-index file.
#include "harness.h"

#define DOCS_PER_PAGE 31
#define PAGES_PER_BLOCK 128

struct page {
	uint32_t term;
	uint32_t doc[DOCS_PER_PAGE];
};

__global__ void sort_pages(const struct page *in, struct page *out, int npages)
{
	__shared__ struct page cache[PAGES_PER_BLOCK];
	int id = blockIdx.x * PAGES_PER_BLOCK + threadIdx.x;
	struct page *p = &cache[threadIdx.x];

	if (id >= npages)
		return;
	*p = in[id];
	for (int i = 1; i < DOCS_PER_PAGE; i++) {
		uint32_t doc = p->doc[i];
		int j = i;

		for (; j > 0 && p->doc[j - 1] > doc; j--)
			p->doc[j] = p->doc[j - 1];
		p->doc[j] = doc;
	}
	out[id] = *p;
}

static void sort_file(const void *src, void *dst, int npages)
{
	int nblocks = (npages + PAGES_PER_BLOCK - 1) / PAGES_PER_BLOCK;

	sort_pages<<<nblocks, PAGES_PER_BLOCK>>>((const struct page *)src, (struct page *)dst, npages);
}

static void sort_and_check(int npages)
{
	/* the file as read from disk: 32 words to a page, the term first */
	auto file = harness::random<uint32_t>(npages * 32, 0, 9999999, 25);
	harness::Buffer<uint32_t> src(file), dst(file.size());

	harness::run([&] { sort_file(src.ptr, dst.ptr, npages); });
	for (int i = 0; i < npages; i++)
		std::sort(file.begin() + i * 32 + 1, file.begin() + i * 32 + 32);
	harness::expect(dst.fetch() == file);
}

int main(void)
{
	harness::begin("posting_sort");
	sort_and_check(131072);
	if (harness::bench())
		sort_and_check(1001);
	return harness::finish();
}
