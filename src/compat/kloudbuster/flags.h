/* KloudBuster's command line. */
#pragma once

#include "command/arguments.h"
#include "compat/kloudbuster/plan.h"

extern const struct lp_flag lp_kloudbuster_flags[], lp_kloudbuster_extra_flags[];

/* Refuses what longpole lacks, and flags that contradict each other. */
int lp_kloudbuster_flags_check(const struct lp_arguments *arguments, struct lp_error *err);

struct lp_kloudbuster_venue {
    struct lp_kb_venue venue; /* Its clouds are the two below. */
    char *tested_cloud, *testing_cloud;
};

/* Also hands the passwords, of flags and of the tenants file, to the provider. */
int lp_kloudbuster_venue_init(struct lp_kloudbuster_venue *venue,
                              const struct lp_arguments *arguments,
                              const struct lp_kb_config *config, struct lp_error *err);
void lp_kloudbuster_venue_done(struct lp_kloudbuster_venue *venue);

/* Blots the passwords out of argv, and so out of `ps`. Gives the command line without them, new. */
char *lp_kloudbuster_hide_passwords(const struct lp_arguments *arguments);
