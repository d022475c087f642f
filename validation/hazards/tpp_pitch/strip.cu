#include "layout.h"
#include "strip.tpp"
void strip_rows(const float* in, float* out) { first_column<<<512, 256>>>(in, out); }
