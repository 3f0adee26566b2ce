#include "providers/provider.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

const struct lp_fleet_schema *lp_provider_schema(uint32_t provider)
{
    return lp_providers[provider]->schema;
}

const struct lp_provider *lp_provider_find(const char *name)
{
    for (size_t i = 0; lp_providers[i]; i++)
        if (strcmp(lp_provider_names[i], name) == 0)
            return lp_providers[i];
    return NULL;
}

static const struct lp_provider *provider_of(const struct lp_stage *stage)
{
    return stage->fleet ? lp_providers[stage->fleet->provider] : NULL;
}

int lp_stage_check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    stage->settings = lp_fleet_settings(stage->fleet);
    if (lp_needs_multicast(&stage->needs) && !provider_of(stage)->carries_multicast)
        return lp_node_invalid(
            lp_fleet_location(stage->fleet, "provider"), err,
            "provider: %s cannot stage a multicast job, because its network need "
            "not carry multicast; start agents on one that does, and use the "
            "static provider",
            lp_provider_names[stage->fleet->provider]);
    return provider_of(stage)->check(stage, description, err);
}

int lp_stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    const struct lp_provider *provider = provider_of(stage);
    stage->timer.origin_ns = lp_now_ns();
    stage->redis_timeout_ns = 5 * LP_S;
    stage->join_timeout_ns = 60 * LP_S;
    int rc = 0;
    if (provider->clean_up)
        rc = lp_journal_create(stage->run_id, lp_provider_names[stage->fleet->provider],
                               &stage->journal, err);
    if (rc == 0)
        rc = provider->stage_redis(stage, err);
    if (stage->fleet->join_timeout_ns)
        stage->redis_timeout_ns = stage->fleet->join_timeout_ns;
    if (!stage->fleet_name)
        stage->fleet_name = lp_strdup(stage->run_id);
    return rc;
}

int lp_stage_hosts(struct lp_stage *stage, struct lp_error *err)
{
    const struct lp_provider *provider = provider_of(stage);
    int rc = provider->stage_hosts ? provider->stage_hosts(stage, err) : 0;
    if (stage->fleet->join_timeout_ns)
        stage->join_timeout_ns = stage->fleet->join_timeout_ns;
    return rc;
}

int lp_stage_check_hosts(struct lp_stage *stage, enum lp_stage_moment moment, struct lp_error *err)
{
    const struct lp_provider *provider = provider_of(stage);
    return provider->check_hosts && stage->redis_url ? provider->check_hosts(stage, moment, err)
                                                     : 0;
}

char *lp_stage_explain(struct lp_stage *stage, const char *agent)
{
    const struct lp_provider *provider = provider_of(stage);
    for (size_t i = 0; provider->explain && i < stage->host_count; i++)
        if (strcmp(stage->hosts[i].agent, agent) == 0)
            return provider->explain(stage, i);
    return NULL;
}

int lp_stage_down(struct lp_stage *stage, struct lp_error *err)
{
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = stage->journal;
    if (!journal)
        return 0;
    int rc = 0;
    if (stage->keep) {
        lp_warnings_add(
            stage->warnings, "fleet_kept",
            "the fleet was left standing, as asked; remove it with: longpole cleanup %s",
            stage->run_id);
    } else {
        stage->timer.teardown = true;
        rc = provider_of(stage)->tear_down(stage, err);
        if (rc == 0)
            lp_journal_delete(journal);
        else
            lp_error_prefix(err, "some of the fleet remains (longpole cleanup %s removes it)",
                            stage->run_id);
    }
    stage->journal = NULL;
    return rc == -EINVAL ? -EIO : rc; /* Whatever the cause, it is not bad input. */
}

void lp_stage_done(struct lp_stage *stage)
{
    const struct lp_provider *provider = provider_of(stage);
    if (provider && provider->release)
        provider->release(stage);
    for (size_t i = 0; i < stage->host_count; i++) {
        free(stage->hosts[i].agent);
        free(stage->hosts[i].host);
        free(stage->hosts[i].server);
    }
    free(stage->hosts);
    free(stage->settings);
    free(stage->redis_url);
    free(stage->fleet_name);
    free(stage->blob_path);
    lp_staging_done(&stage->timer.staging);
    lp_journal_free(stage->journal);
    *stage = (struct lp_stage){0};
}

void lp_stage_show(const struct lp_stage *stage, const char *subject, size_t done, size_t total)
{
    const struct lp_progress_event event = {
        .phase = LP_PHASE_PREPARE,
        .subject = subject,
        .fraction = total ? (double)done / (double)total : 1,
    };
    if (stage->progress)
        stage->progress->show(stage->progress, &event);
}
