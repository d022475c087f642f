#include "tree.h"
int blocks_for(int count) { return (count + per_block - 1) / per_block; }
