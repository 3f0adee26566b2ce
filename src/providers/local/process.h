/* The processes that a provider starts on this machine. Each is in the journal before it runs its
 * program, under an identity that no other process can come to have: the boot, the id and the time
 * of its start. Each is sent SIGTERM if the thread that started it dies. */
#pragma once

#include "base/journal.h"

struct lp_process_start {
    const char *kind, *name; /* For the journal: "agent", "agent-3". */
    const char *program;     /* A path. */
    const char *const *arguments;
    const char *const *environment;
    const char *folder;   /* Where it runs; NULL is here. */
    const char *log_path; /* Takes its output. */
    /* Where the kernel shares the CPUs out by session, it then does not queue behind the rest. */
    bool own_session;
    /* Namespaces to join, in order. */
    const int *namespace_fds;
    size_t namespace_count;
};

/* Returns once the program has been loaded. */
int lp_process_start(struct lp_journal *journal, const struct lp_process_start *start,
                     size_t *out_entry, struct lp_error *err);

/* Whether the entry is a process's. */
bool lp_process_is_entry(const struct lp_journal_entry *entry);
/* False for one that has ended, even if its id is now another's. */
bool lp_process_runs(const struct lp_journal_entry *entry);
/* Does nothing unless it runs. */
void lp_process_signal(const struct lp_journal_entry *entry, int number);
/* How a child of this process ended, such as "was killed by signal 9", new; NULL if it has not. */
char *lp_process_ending(const struct lp_journal_entry *entry);
/* Lets the kernel forget a child that has ended. */
void lp_process_reap(const struct lp_journal_entry *entry);
