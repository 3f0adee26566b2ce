/* A record, on disk, of what a run is about to make outside its own process, so that
 * `longpole cleanup` can remove it after kill -9. It is in this layer because both the providers
 * and the disk jobs make such things. Only its owner can read one, and none holds
 * a secret, unless that is in the commands of `grow`. One thread at a time.
 *
 * A journal is the file RUN_ID.journal in the state folder: a line of JSON that names the run, then
 * a line for each change. Its owner holds a lock on it, which the kernel drops when the owner dies.
 * That lock, and never a process id, is what tells a live run from a dead one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/node.h"

#define LP_JOURNAL_VERSION 1
#define LP_JOURNAL_SUFFIX ".journal"
/* The owner of the journals that disk jobs keep. */
#define LP_JOURNAL_DISK "disk"
/* Tells a process that a run starts which run that is. */
#define LP_JOURNAL_RUN_VARIABLE "LONGPOLE_RUN_ID"

struct lp_journal_entry {
    char *kind;             /* "process", "server" */
    struct lp_node *fields; /* A map of text; read it with lp_node_text(). */
    bool gone;
};

struct lp_journal {
    char *path;
    char *run_id;
    char *owner;      /* Who can remove what it lists: a provider's name, or LP_JOURNAL_DISK. */
    char *start_time; /* RFC 3339, UTC. */
    struct lp_journal_entry *entries; /* In the order made. Adding one may move them all. */
    size_t count;
    int fd;
    off_t size; /* Of the whole lines. */
};

/* $LONGPOLE_STATE_DIR, or longpole/ in $XDG_STATE_HOME or ~/.local/state; without a home that can
 * be written, /var/tmp/longpole-UID. A new string. Makes nothing. */
char *lp_journal_folder(void);

/* Says which run this process works for, unless LP_JOURNAL_RUN_VARIABLE does. */
void lp_journal_set_run(const char *run_id);
/* With a NULL `run_id`, it is one more journal of that run's: RUN_ID.XXXXXX.journal. */
int lp_journal_create(const char *run_id, const char *owner, struct lp_journal **out,
                      struct lp_error *err);
/* Takes over a dead run's journal: -EBUSY if the run is alive, -ENOENT if the file has gone.
 * A last line that was only partly written is skipped, since nothing was made for it. */
int lp_journal_adopt(const char *path, struct lp_journal **out, struct lp_error *err);
/* Unlocks the journal and leaves its file. Accepts NULL. */
void lp_journal_free(struct lp_journal *journal);
void lp_journal_freep(struct lp_journal **journal);
/* Deletes the file, for when nothing that it lists remains. */
void lp_journal_delete(const struct lp_journal *journal);

/* Call this before making the thing; the entry is on disk when it returns. `fields` is key, value,
 * key, value, ..., NULL; a pair whose value is NULL is left out. `out_index` may be NULL. */
int lp_journal_add(struct lp_journal *journal, const char *kind, const char *const *fields,
                   size_t *out_index, struct lp_error *err);
/* The same without waiting for the disk, for entries made between timed commands. */
int lp_journal_add_unflushed(struct lp_journal *journal, const char *kind,
                             const char *const *fields, size_t *out_index, struct lp_error *err);
#define LP_FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Adds what was learnt by making the thing, such as its id. This and lp_journal_gone() outlast the
 * process but perhaps not a power cut, so removal has to work without them, and be repeatable. */
int lp_journal_amend(struct lp_journal *journal, size_t index, const char *const *fields,
                     struct lp_error *err);
void lp_journal_gone(struct lp_journal *journal, size_t index);

/* The run that a journal's name gives, which can be told without its lock. A new string. */
char *lp_journal_run_of(const char *path);
/* The paths of the journals in the state folder, sorted, as a new list whose location is that
 * folder.
 */
int lp_journal_list(struct lp_node **out, struct lp_error *err);
