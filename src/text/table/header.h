/* Column names, and finding the line that holds them. `names` are as in text/table/table.h. */
#pragma once

#include "text/stream.h"

struct lp_header_location {
    char separator; /* 0 if the text has no header. */
    size_t offset;  /* From the stream's position. */
    uint64_t lines_above;
    size_t matches; /* Columns that have one of the names. */
};

struct lp_header_location lp_header_locate(const struct lp_stream *stream, const char *names);

/* Takes the first name off the list; false when there is none. */
bool lp_header_next_name(const char **names, struct lp_slice *out);
bool lp_header_is(struct lp_slice header, struct lp_slice name);
/* The same for any two that lp_header_is() takes for one. */
uint32_t lp_header_fingerprint(struct lp_slice header);
/* Whether the header, with or without its unit, is any of the names. */
bool lp_header_matches(struct lp_slice header, const char *names);
/* Gives the header without a unit in brackets, and the unit, which may be empty. */
struct lp_slice lp_header_split(struct lp_slice header, struct lp_slice *out_unit);
