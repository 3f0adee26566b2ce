/* What an input may ask of us. Each is far above real use; docs/input.md lists them all. */
#pragma once

/* One line of a log, one row of a table, one string or number of streamed JSON. */
#define LP_LIMIT_PIECE_BYTES ((size_t)16 << 20)
/* Lists and objects inside one another, in streamed JSON. */
#define LP_LIMIT_JSON_DEPTH 1000
/* In JSON that is held whole, such as a result. */
#define LP_LIMIT_JSON_VALUES 50000000
#define LP_LIMIT_COLUMNS 16384
/* Of a table in JSON, where a short record costs as much as one with every key. */
#define LP_LIMIT_KEYS 4096
/* Lines that may stand above a table's header. */
#define LP_LIMIT_TITLE_LINES 100
/* Once it has given the free bytes, a compressed file may give this many for each of its own. */
#define LP_LIMIT_EXPANSION 500
#define LP_LIMIT_EXPANSION_FREE_BYTES ((uint64_t)64 << 20)
