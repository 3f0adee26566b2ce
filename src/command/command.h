/* What a command declares: its flags, its help and its function. cli/main.c lists them all. */
#pragma once

#include "base/keys.h"
#include "base/suggest.h"

enum lp_exit {
    LP_EXIT_OK = 0,
    LP_EXIT_FAILED = 1,
    LP_EXIT_USAGE = 2,
    LP_EXIT_INCOMPLETE = 3,
    LP_EXIT_INCONCLUSIVE = 4,
    LP_EXIT_SIGNAL = 128, /* Plus its number. */
};

/* A table of these ends with a row that has no name. */
struct lp_flag {
    const char *name;
    char letter;
    const char *value; /* What help calls its value; NULL if it takes none. */
    const char *help;
    const char *means;          /* Makes it another spelling of the flag for this key. */
    const char *const *choices; /* The only values that it takes; they end with NULL. */
};

/* A key table whose keys in scope are flags too: data_size is --data-size. */
struct lp_flag_keys {
    const struct lp_key *keys;
    uint32_t scope;
    const char *except; /* A key that the command sets itself. */
};

struct lp_arguments;

struct lp_command {
    const char *name;
    const char *link; /* A name of the program under which it is this command; may be NULL. */
    const char *summary;
    const char *about;    /* What its flags' help leaves unsaid; may be NULL. */
    const char *operands; /* For the usage line. */
    size_t operands_min, operands_max;
    const struct lp_flag *flags[5];
    struct lp_flag_keys keys[2];
    const char *example;
    /* Gives the exit status. */
    int (*run)(const struct lp_arguments *arguments);
};

extern const struct lp_command lp_command_run, lp_command_disk, lp_command_http, lp_command_grow,
    lp_command_compare, lp_command_scale, lp_command_trace, lp_command_tasks, lp_command_merge,
    lp_command_report, lp_command_gate, lp_command_history, lp_command_baseline, lp_command_agent,
    lp_command_serve, lp_command_cleanup, lp_command_io_tester, lp_command_kloudbuster;

/* A new list of the choices whose bits are set, each between `quote`s. */
char *lp_choices_list(const char *const *choices, uint32_t mask, const char *quote,
                      const char *separator);
/* Whether the nearest word is near enough to be worth offering. */
bool lp_command_is_typo(const struct lp_suggestion *suggestion);
/* Prints "longpole: MESSAGE" on standard error, and gives the status. */
int lp_command_fail(enum lp_exit status, const struct lp_error *err);
