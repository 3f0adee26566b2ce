#include "result/revision.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/slice.h"

/* The first that is set and not empty. */
static char *from_variables(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return lp_strdup(value);
    }
    return NULL;
}
#define FROM_VARIABLES(...) from_variables((const char *const[]){__VA_ARGS__, NULL})

struct checkout {
    char commit[72], branch[256]; /* Empty if unknown. */
};

/* Asked once, so that every run of one command has the same answer. */
static const struct checkout *ask_git(void)
{
    static struct checkout checkout;
    static bool asked;
    if (asked)
        return &checkout;
    asked = true;
    const struct lp_process_config config = {
        .argv = (const char *const[]){"git", "rev-parse", "HEAD", "--abbrev-ref", "HEAD", NULL},
        .timeout_ns = 5 * LP_S,
    };
    struct lp_error ignored;
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    if (lp_process_run(&config, &outcome, &ignored) == 0 && !outcome.status && !outcome.signal &&
        sscanf(outcome.out, "%71s %255s", checkout.commit, checkout.branch) == 2 &&
        strcmp(checkout.branch, "HEAD") == 0)
        checkout.branch[0] = '\0';
    return &checkout;
}

char *lp_revision_commit(void)
{
    char *commit =
        FROM_VARIABLES("LONGPOLE_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT",
                       "CIRCLE_SHA1", "BUILD_SOURCEVERSION", "TRAVIS_COMMIT", "GIT_COMMIT");
    /* Buildkite says so for a build that was started by hand. */
    if (commit && strcmp(commit, "HEAD") == 0)
        free(LP_TAKE(commit));
    return commit || !*ask_git()->commit ? commit : lp_strdup(ask_git()->commit);
}

static int64_t ask_git_for_time_ns(const char *commit)
{
    LP_AUTO(lp_freep) char *revision = lp_format("%s^{commit}", commit);
    const struct lp_process_config config = {
        .argv = (const char *const[]){"git", "rev-list", "--timestamp", "-1", revision, "--", NULL},
        .timeout_ns = 5 * LP_S,
    };
    struct lp_error ignored;
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    if (lp_process_run(&config, &outcome, &ignored) < 0)
        return 0;
    const int64_t seconds = strtoll(outcome.out, NULL, 10);
    return seconds > 0 && seconds < INT64_MAX / (int64_t)LP_S ? seconds * (int64_t)LP_S : 0;
}

/* Many files are often of one commit, and starting git takes longer than reading a file. */
int64_t lp_revision_commit_time_ns(const char *commit)
{
    static _Thread_local char last[72];
    static _Thread_local int64_t last_ns;
    if (!commit || !*commit || *commit == '-')
        return 0;
    if (strcmp(commit, last) != 0) {
        last_ns = ask_git_for_time_ns(commit);
        snprintf(last, sizeof last, "%s", strlen(commit) < sizeof last ? commit : "");
    }
    return last_ns;
}

char *lp_revision_branch(void)
{
    char *branch = FROM_VARIABLES("LONGPOLE_BRANCH", "GITHUB_HEAD_REF", "GITHUB_REF_NAME",
                                  "CI_COMMIT_REF_NAME", "CI_COMMIT_BRANCH", "BUILDKITE_BRANCH",
                                  "CIRCLE_BRANCH", "BUILD_SOURCEBRANCHNAME", "TRAVIS_BRANCH",
                                  "BRANCH_NAME", "GIT_BRANCH");
    return branch || !*ask_git()->branch ? branch : lp_strdup(ask_git()->branch);
}

char *lp_revision_target_branch(void)
{
    return FROM_VARIABLES("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
                          "BUILDKITE_PULL_REQUEST_BASE_BRANCH", "CHANGE_TARGET");
}

char *lp_revision_runner(void)
{
    char *given = FROM_VARIABLES("LONGPOLE_MACHINE");
    if (given)
        return given;
    const char *github = getenv("RUNNER_ENVIRONMENT");
    if (github && strcmp(github, "github-hosted") == 0)
        return lp_strdup(github);
    const char *tags = getenv("CI_RUNNER_TAGS");
    const char *pool = tags ? strstr(tags, "saas-") : NULL;
    if (pool)
        return lp_strndup(pool, strcspn(pool, "\", ]"));
    const char *gitlab = getenv("CI_RUNNER_ID");
    return gitlab && *gitlab ? lp_format("gitlab-runner-%s", gitlab) : NULL;
}

struct lp_node *lp_revision_labels(void)
{
    LP_AUTO(lp_freep) char *text = FROM_VARIABLES("LONGPOLE_LABELS");
    if (!text)
        return NULL;
    struct lp_node *labels = lp_node_new(LP_NODE_MAP, "LONGPOLE_LABELS");
    char *rest = NULL;
    for (char *value = strtok_r(text, ",", &rest); value; value = strtok_r(NULL, ",", &rest)) {
        const char *key = strsep(&value, "=");
        lp_node_put(labels, key + strspn(key, " "),
                    lp_node_string(value ? value : "", labels->location));
    }
    return labels;
}
