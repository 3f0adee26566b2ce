/* Bytes as an editor or a spreadsheet saved them, to UTF-8 with "\n" line ends, a chunk at a time.
 * iconv is no help: the static build has none of its modules. */
#pragma once

#include "base/slice.h"

/* One byte never becomes more than this many. */
#define LP_DECODER_GROWTH 3

enum lp_encoding {
    LP_ENCODING_UTF8, /* And Windows-1252 for each byte that is not. */
    LP_ENCODING_UTF16_LITTLE,
    LP_ENCODING_UTF16_BIG,
};

struct lp_decoder {
    enum lp_encoding encoding;
    char last; /* The last character read, or some other if that was not ASCII. */
};

/* Tells the encoding from the first bytes of a file. */
struct lp_decoder lp_decoder_start(struct lp_slice head);
/* Passes over the leading bytes that need no change, and gives their count. */
size_t lp_decoder_pass(struct lp_decoder *decoder, struct lp_slice bytes);
/* Gives the size written. Unless they are `final`, up to three bytes of an unfinished character
 * stay in `bytes`, to be offered again with those that follow. */
size_t lp_decoder_convert(struct lp_decoder *decoder, struct lp_slice *bytes, bool final,
                          char *out);

/* Writes one to four bytes and gives their end. A lone surrogate becomes U+FFFD. */
char *lp_utf8_put(char *out, unsigned code_point);
/* The code point of a UTF-16 surrogate pair; 0 if the two are not one. */
unsigned lp_utf16_pair(unsigned high, unsigned low);
