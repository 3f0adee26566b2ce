#include "load/view/target.h"

#include <string.h>

#include "base/interner.h"

#define TARGETS_NAMED 3

static void add(struct lp_interner *targets, const char *text)
{
    lp_interner_add(targets, (struct lp_slice){text, strlen(text)});
}

/* "vda (QEMU HARDDISK), ext4"; empty if nothing is known. New. */
static char *describe_device(const struct lp_row_storage *storage)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    fputs(storage->device ? storage->device : "", out);
    if (storage->device && storage->model)
        fprintf(out, " (%s)", storage->model);
    if (storage->file_system)
        fprintf(out, "%s%s", storage->device ? ", " : "", storage->file_system);
    return lp_strdup(lp_phrase_text(&phrase));
}

/* What the plan gives for a key of the job, or of the plan, at a setting; NULL if nothing. */
static const char *value_at(const struct lp_summary *summary, size_t setting,
                            const struct lp_node *job, const char *key)
{
    const struct lp_load *load = summary->load;
    const char *name = lp_node_text(job, "name");
    LP_AUTO(lp_freep) char *path = lp_format("%s.%s", name ? name : "", key);
    const char *general = lp_node_text(load->plan, key);
    for (size_t i = 0; i < load->varied_count; i++) {
        const char *value = summary->settings[setting].steps->values[i].text;
        if (strcmp(load->varied[i].key, path) == 0)
            return value;
        if (strcmp(load->varied[i].key, key) == 0)
            general = value;
    }
    return lp_node_text(job, key) ? lp_node_text(job, key) : general;
}

/* The servers of the absolute URLs in a mix or a session. False if there are none. */
static bool add_origins(struct lp_interner *targets, const struct lp_node *requests)
{
    bool found = false;
    for (size_t i = 0; requests && i < requests->count; i++) {
        const struct lp_node *request = requests->items[i];
        const char *url = request->text ? request->text : lp_node_text(request, "url");
        const char *host = url && url[0] != '/' ? strstr(url, "://") : NULL;
        if (!host)
            continue;
        host += strlen("://");
        lp_interner_add(targets,
                        (struct lp_slice){url, (size_t)(host - url) + strcspn(host, "/?")});
        found = true;
    }
    return found;
}

static void add_at(struct lp_interner *targets, const struct lp_summary *summary, size_t setting,
                   const struct lp_node *node, const struct lp_row *sum)
{
    LP_AUTO(lp_freep) char *device = describe_device(&sum->storage);
    const char *url = value_at(summary, setting, node, "url");
    const char *folder = value_at(summary, setting, node, "storage");
    const char *type = lp_node_text(node, "type");
    if (url)
        add(targets, url);
    const bool in_mix = add_origins(targets, lp_node_get(node, "urls"));
    if (add_origins(targets, lp_node_get(node, "session")) || in_mix || url)
        return;
    if (lp_node_get(node, "body_size")) {
        add(targets, "longpole's own server");
    } else if (type && strcmp(type, "cpu") == 0) {
        add(targets, "the CPU");
    } else if (*device) {
        const bool is_here = !folder || strcmp(folder, ".") == 0;
        LP_AUTO(lp_freep) char *text = lp_format("%s on %s", is_here ? "files" : folder, device);
        add(targets, text);
    } else if (folder && !sum->connections.known) {
        add(targets, folder);
    }
}

static const struct lp_node *find_job(const struct lp_node *plan, const char *name)
{
    const struct lp_node *jobs = lp_node_get(plan, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const char *its = lp_node_text(jobs->items[i], "name");
        if (its && strcmp(its, name) == 0)
            return jobs->items[i];
    }
    return NULL;
}

void lp_load_set_target(struct lp_view *view, const struct lp_summary *summary)
{
    LP_AUTO(lp_interner_done) struct lp_interner targets = {0};
    for (size_t i = 0; i < summary->job_count; i++) {
        const struct lp_summary_job *job = &summary->jobs[i];
        const struct lp_node *node = find_job(summary->load->plan, job->name);
        for (size_t at = 0; at < summary->setting_count; at++)
            if (job->all.at[at].repeats > 0)
                add_at(&targets, summary, at, node, &job->all.at[at].sum);
    }
    if (targets.count == 0)
        return;
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    for (uint32_t i = 0; i < LP_MIN(targets.count, TARGETS_NAMED); i++)
        fprintf(out, "%s%s", i ? "; " : "", lp_interner_text(&targets, i));
    if (targets.count > TARGETS_NAMED)
        fprintf(out, "; and %u more", targets.count - TARGETS_NAMED);
    view->target = lp_words("%s", lp_phrase_text(&phrase));
}
