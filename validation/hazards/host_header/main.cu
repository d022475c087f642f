#include "h.h"
#include "tree.h"
int main() {
    for (Run r("profiled"); r.next();) {
        sums::tree<<<sums::blocks_for(WORDS), 512>>>(IN, OUT);
    }
}
