/* Every key of every kind of plan. */
#pragma once

#include "base/keys.h"

struct lp_key_section {
    const char *title; /* Names are between backquotes, as in Markdown. */
    const struct lp_key *keys;
    const char *id; /* Its name in the schema; NULL if it is not there. */
};

/* Ends with a row that has no title. */
extern const struct lp_key_section lp_key_sections[];

/* New strings, in Markdown; empty where there is nothing to say. */
struct lp_key_words {
    char *default_value, *values, *meaning;
};

struct lp_key_words lp_key_words_of(const struct lp_key *key);
void lp_key_words_done(struct lp_key_words *words);

/* In Markdown; docs/plan-keys.md is a copy. */
void lp_key_reference_write(FILE *out);
