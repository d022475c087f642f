#include "tree.h"
int sums::blocks_for(int count) { return (count + per_block - 1) / per_block; }
