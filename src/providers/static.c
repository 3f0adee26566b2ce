/* The `static` provider: the user has started the agents and their Redis, so nothing is made. */
#include "base/clock.h"
#include "plan/secrets.h"
#include "providers/provider.h"

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    (void)err;
    LP_AUTO(lp_freep) char *url = lp_secrets_hide_urls(stage->fleet->redis);
    if (description)
        fprintf(description, "use %u agent%s of the fleet \"%s\" at %s\n", stage->needs.agents,
                stage->needs.agents == 1 ? "" : "s", stage->fleet->name, url);
    return 0;
}

static int name_redis(struct lp_stage *stage, struct lp_error *err)
{
    (void)err;
    stage->redis_url = lp_strdup(stage->fleet->redis);
    stage->join_timeout_ns = 30 * LP_S;
    stage->fleet_name = lp_strdup(stage->fleet->name);
    return 0;
}

const struct lp_provider lp_provider_static = {.check = check, .stage_redis = name_redis};
