extern const int TILE_COLUMNS;
int count_tiles(int words, int rows) { return words / (rows * TILE_COLUMNS); }
