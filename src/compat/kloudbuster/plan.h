/* A KloudBuster test as a plan's document; docs/kloudbuster.md is the manual. Every node is placed
 * at the line that asked for it, so the plan's own checks point into KloudBuster's files. */
#pragma once

#include "compat/kloudbuster/config.h"
#include "plan/fleet.h"

/* The tenants file's passwords reach the provider by these, so that no plan holds them. */
#define LP_KB_SERVER_PASSWORD_VARIABLE "LONGPOLE_SERVER_PASSWORD"
#define LP_KB_CLIENT_PASSWORD_VARIABLE "LONGPOLE_CLIENT_PASSWORD"

#define LP_KB_HTTP_JOB "http"

/* What the command line adds. Text may be NULL. */
struct lp_kb_options {
    const char *provider;                     /* One of lp_provider_names. */
    const char *tested_cloud, *testing_cloud; /* As a plan's `cloud`. */
    const char *label;
};

int lp_kb_plan(const struct lp_kb_config *config, const struct lp_kb_options *options,
               struct lp_node **out, struct lp_warnings *warnings, struct lp_error *err);
/* The name of the job of a storage case, new: "3-random-read-write". */
char *lp_kb_job_name(const struct lp_kb_config *config, size_t index);
