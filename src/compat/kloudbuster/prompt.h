/* KloudBuster's two questions to its user: --interactive, and prompt_before_run. */
#pragma once

#include "run/interactive.h"

struct lp_kloudbuster_prompt {
    struct lp_rounds rounds;
    bool interactive; /* Otherwise it waits for Enter once, and there is one round. */
    /* Of an interactive round that has ended. */
    void (*keep)(struct lp_kloudbuster_prompt *prompt, const struct lp_result *result);
    unsigned begun;  /* How many rounds have. */
    char label[128]; /* The last one's. */
    char typed[128];
    size_t typed_size;
};

/* Fills in `rounds`. */
void lp_kloudbuster_prompt_init(struct lp_kloudbuster_prompt *prompt);
