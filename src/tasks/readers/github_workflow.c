#include "tasks/readers/github_workflow.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "text/yaml.h"

#define WORKFLOW_BYTES_MAX ((size_t)4 << 20)
#define CALL_MARK " / "

static void make_pattern(struct lp_workflow_job *job, const char *name)
{
    char *out = job->pattern = lp_alloc(2 * strlen(name) + 1);
    while (*name) {
        const char *end = strncmp(name, "${{", 3) == 0 ? strstr(name, "}}") : NULL;
        if (end) {
            /* An expression may be empty, and GitHub trims what is then left at either end. */
            while (out > job->pattern && out[-1] == ' ')
                out--;
            *out++ = '*';
            name = end + 2 + strspn(end + 2, " ");
        } else if (*name == '\n') {
            name++;
        } else {
            if (strchr("*?[\\", *name))
                *out++ = '\\';
            *out++ = *name++;
            job->literal++;
        }
    }
    *out = '\0';
}

static int add_need(struct lp_workflow_job *job, const struct lp_node *jobs,
                    const struct lp_node *need, struct lp_error *err)
{
    if (need->kind != LP_NODE_SCALAR)
        return lp_node_invalid(need, err, "needs: expected a job's key, not %s",
                               lp_node_describe(need));
    for (size_t i = 0; i < jobs->count; i++) {
        if (strcasecmp(jobs->items[i]->key, need->text) == 0) {
            *LP_APPEND(job->needs, job->need_count) = i;
            return 0;
        }
    }
    return lp_node_invalid(need, err, "needs: this workflow has no job \"%s\"", need->text);
}

static char *concurrency_of(const struct lp_node *node)
{
    const char *group = lp_node_text(node, "concurrency");
    return lp_strdup(group ? group : lp_node_text(lp_node_get(node, "concurrency"), "group"));
}

static int read_job(struct lp_workflow_job *job, const struct lp_node *jobs,
                    const struct lp_node *node, struct lp_error *err)
{
    const char *name = lp_node_text(node, "name"), *uses = lp_node_text(node, "uses");
    job->key = lp_strdup(node->key);
    job->concurrency = concurrency_of(node);
    job->max_parallel = lp_strdup(lp_node_text(lp_node_get(node, "strategy"), "max-parallel"));
    make_pattern(job, name ? name : node->key);
    if (uses) {
        LP_AUTO(lp_freep) char *path = lp_strndup(uses, strcspn(uses, "@"));
        job->uses = lp_strdup(basename(path));
    }
    const struct lp_node *needs = lp_node_get(node, "needs");
    if (!needs || needs->kind == LP_NODE_NULL)
        return 0;
    if (needs->kind != LP_NODE_LIST)
        return add_need(job, jobs, needs, err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < needs->count; i++)
        rc = add_need(job, jobs, needs->items[i], err);
    return rc;
}

static int read_workflow(const char *path, struct lp_workflow *workflow, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    int rc = lp_input_read(path, WORKFLOW_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_yaml_parse(&input, &root, err);
    if (rc < 0)
        return rc;
    const struct lp_node *jobs = lp_node_get(root, "jobs");
    if (!jobs || jobs->kind != LP_NODE_MAP)
        return lp_error_invalid(err, "%s: not a GitHub workflow: it has no map of `jobs`",
                                input.name);

    workflow->file = lp_strdup(basename(path));
    workflow->name = lp_strdup(lp_node_text(root, "name"));
    workflow->concurrency = concurrency_of(root);
    for (size_t i = 0; rc == 0 && i < jobs->count; i++)
        rc = read_job(LP_APPEND(workflow->jobs, workflow->job_count), jobs, jobs->items[i], err);
    return rc;
}

int lp_workflows_read(const char *const *paths, size_t count, struct lp_workflows *out,
                      struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_workflow(paths[i], LP_APPEND(out->items, out->count), err);
    return rc;
}

void lp_workflows_done(struct lp_workflows *workflows)
{
    for (size_t i = 0; i < workflows->count; i++) {
        struct lp_workflow *workflow = &workflows->items[i];
        for (size_t j = 0; j < workflow->job_count; j++) {
            free(workflow->jobs[j].key);
            free(workflow->jobs[j].pattern);
            free(workflow->jobs[j].needs);
            free(workflow->jobs[j].uses);
            free(workflow->jobs[j].concurrency);
            free(workflow->jobs[j].max_parallel);
        }
        free(workflow->jobs);
        free(workflow->file);
        free(workflow->name);
        free(workflow->concurrency);
    }
    free(workflows->items);
    *workflows = (struct lp_workflows){0};
}

/* A leg of a matrix adds " (a, b)", which may be cut off in a long name. */
static bool fits(const struct lp_workflow_job *job, const char *name, size_t size)
{
    LP_AUTO(lp_freep) char *part = lp_strndup(name, size);
    LP_AUTO(lp_freep) char *leg = lp_format("%s (*", job->pattern);
    return fnmatch(job->pattern, part, 0) == 0 || fnmatch(leg, part, 0) == 0;
}

/* Where the callee's part of the name starts, or 0 if the name is of no job that this one calls. */
static size_t callee_offset(const struct lp_workflow_job *job, const char *name)
{
    for (const char *mark = name; job->uses && (mark = strstr(mark, CALL_MARK)); mark++)
        if (fits(job, name, (size_t)(mark - name)))
            return (size_t)(mark - name) + strlen(CALL_MARK);
    return 0;
}

/* The workflow that a job calls, unless the match is already inside that one. */
static const struct lp_workflow *callee_of(const struct lp_workflows *all,
                                           const struct lp_workflow_job *job,
                                           const struct lp_workflow_match *match)
{
    const struct lp_workflow *callee = NULL;
    for (size_t i = 0; !callee && i < all->count; i++)
        if (strcmp(all->items[i].file, job->uses) == 0)
            callee = &all->items[i];
    for (size_t i = 0; i < match->depth; i++)
        if (match->levels[i].workflow == callee)
            return NULL;
    return match->depth < LP_WORKFLOW_DEPTH ? callee : NULL;
}

/* Goes one level down from `above`, which it gives back if that fails. */
static struct lp_workflow_match extend(const struct lp_workflows *all,
                                       const struct lp_workflow *workflow, const char *name,
                                       size_t offset, const struct lp_workflow_match *above)
{
    struct lp_workflow_match best = *above;
    bool tied = false;
    for (size_t i = 0; i < workflow->job_count; i++) {
        const struct lp_workflow_job *job = &workflow->jobs[i];
        size_t inner = callee_offset(job, name + offset);
        if (inner == 0 && !fits(job, name + offset, strlen(name + offset)))
            continue;
        struct lp_workflow_match match = *above;
        match.levels[match.depth++] = (struct lp_workflow_level){workflow, i, offset};
        match.literal += job->literal + (inner > 0 ? strlen(CALL_MARK) : 0);
        const struct lp_workflow *callee = inner > 0 ? callee_of(all, job, &match) : NULL;
        if (callee)
            match = extend(all, callee, name, offset + inner, &match);

        if (best.depth == above->depth || match.literal > best.literal) {
            best = match;
            tied = false;
        } else if (match.literal == best.literal) {
            tied = true;
        }
    }
    return tied ? *above : best;
}

struct lp_workflow_match lp_workflow_match(const struct lp_workflows *all,
                                           const struct lp_workflow *workflow, const char *name)
{
    return extend(all, workflow, name, 0, &(struct lp_workflow_match){0});
}
