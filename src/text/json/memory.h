/* Where jansson's values are kept. */
#pragma once

#include <jansson.h>

/* For json_set_alloc_funcs(). Running out of memory aborts. */
void *lp_json_allocate(size_t size);
void lp_json_release(void *memory);

/* Writes, as lp_json_write() does, the document that `make` gives, and releases it at one stroke:
 * freeing a million values takes as long as making them. So `make` may use only values that it has
 * made itself, and may keep none. */
void lp_json_write_made(FILE *out, json_t *(*make)(const void *from), const void *from);
