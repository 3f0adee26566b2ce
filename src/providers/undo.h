/* A journal of the user's own commands that undo what `longpole grow` has made so far. */
#pragma once

#include "base/process.h"
#include "providers/provider.h"

#define LP_JOURNAL_UNDO "grow"

struct lp_undo {
    const char *name;
    uint32_t item;                    /* Higher ones are undone first; 0 is the teardown. */
    uint32_t order;                   /* Within the item. */
    struct lp_process_config process; /* Its arguments, environment and timeout. */
};

/* Also notes the working folder and PATH, with which the commands will run. */
int lp_undo_create(struct lp_journal **out, struct lp_error *err);
int lp_undo_add(struct lp_journal *journal, const struct lp_undo *undo, size_t *out_index,
                struct lp_error *err);
/* Runs those that are not gone. One that fails stays in the journal. */
int lp_undo_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
