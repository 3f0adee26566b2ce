/* Every key of every kind of plan. */
#pragma once

#include "plan/fleet.h"

struct lp_key_section {
    const char *title; /* Names are between backquotes, as in Markdown. */
    const struct lp_key *keys;
    const char *id;                 /* Its name in the schema; NULL if it is not there. */
    const char *const *scope_names; /* What the bits of a scope stand for, if the reader is told. */
    const struct lp_fleet_section *of_provider; /* NULL for any other section. */
};

/* Ends with a row that has no title. The first call makes the table, so it is for one thread. */
const struct lp_key_section *lp_key_sections(void);

/* New strings, in Markdown; empty where there is nothing to say. */
struct lp_key_words {
    char *default_value, *values, *meaning;
};

struct lp_key_words lp_key_words_of(const struct lp_key_section *section, const struct lp_key *key);
void lp_key_words_done(struct lp_key_words *words);

/* In Markdown; docs/plan-keys.md is a copy. */
void lp_key_reference_write(FILE *out);
