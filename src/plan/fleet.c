#include "plan/fleet.h"

#include <assert.h>
#include <string.h>

#define FLEET(member) LP_FIELD(struct lp_fleet, member)

/* clang-format off */
const struct lp_key lp_fleet_keys[] = {
    {"provider", FLEET(provider), .choices = lp_provider_names, .default_value = "local",
     .help = "Who makes the agents' hosts. With static, you start the agents."},
    {"agents", FLEET(agents), .default_value = "1", .min = "1", .max = "100000",
     .help = "How many agents run the jobs, each one all of them."},
    {"timeout", FLEET(timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "15s", .min = "500ms",
     .max = "1h", .help = "The silence after which an agent is lost, or takes itself for an orphan."},
    {"join_timeout", FLEET(join_timeout_ns), .unit = LP_UNIT_DURATION, .min = "100ms", .max = "24h",
     .absent = "set by the provider", .help = "How long the agents may take to register."},
    {"interval", FLEET(interval_ns), .unit = LP_UNIT_DURATION, .default_value = "1s", .min = "50ms",
     .max = "1h", .help = "How often each agent sends what it has measured."},
    {"max_lost", FLEET(max_lost), .unit = LP_UNIT_FRACTION, .absent = "none", .max = "50%",
     .help = "The share of a step's agents that may be lost while the run goes on."},
    {0},
};
/* clang-format on */

/* The shared keys and a provider's are read as one table into one block, so that a misspelt key is
 * compared with both. */
struct values {
    struct lp_fleet fleet;
    max_align_t settings[];
};

struct table {
    struct lp_key *keys;
    size_t count;
};

static uint32_t scope_of(uint32_t provider)
{
    return 1U << provider;
}

static void add_keys_of(struct table *table, uint32_t provider)
{
    const struct lp_fleet_schema *schema = lp_provider_schema(provider);
    for (const struct lp_key *key = schema ? schema->keys : NULL; key && key->name; key++) {
        size_t i = 0;
        while (i < table->count && strcmp(table->keys[i].name, key->name) != 0)
            i++;
        if (i == table->count) {
            *LP_APPEND(table->keys, table->count) = *key;
            table->keys[i].offset += offsetof(struct values, settings);
        }
        table->keys[i].scope |= scope_of(provider);
    }
}

/* Where providers share a name, the row is that of `first`. The others' keys are there so that a
 * plan which has one is told that it does not apply. */
static struct lp_key *all_keys(uint32_t first)
{
    struct table table = {0};
    for (const struct lp_key *key = lp_fleet_keys; key->name; key++)
        *LP_APPEND(table.keys, table.count) = *key;
    add_keys_of(&table, first);
    for (uint32_t i = 0; lp_provider_names[i]; i++)
        add_keys_of(&table, i);
    *LP_APPEND(table.keys, table.count) = (struct lp_key){0};
    return table.keys;
}

static size_t settings_size(uint32_t provider)
{
    const struct lp_fleet_schema *schema = lp_provider_schema(provider);
    return schema ? schema->settings_size : 0;
}

/* The caller frees *out, also after an error. */
static int read_values(const struct lp_node *map, uint32_t provider, struct values **out,
                       struct lp_error *err)
{
    const struct lp_fleet_schema *schema = lp_provider_schema(provider);
    struct values *values = *out = lp_alloc(sizeof *values + settings_size(provider));
    values->fleet.node = map;
    LP_AUTO(lp_freep) struct lp_key *keys = all_keys(provider);
    LP_AUTO(lp_freep) char *name = lp_format("the %s provider", lp_provider_names[provider]);
    int rc = lp_keys_read(keys, scope_of(provider), map->kind == LP_NODE_MAP ? name : "fleet", map,
                          values, err);
    if (rc == 0 && schema && schema->finish)
        rc = schema->finish(&values->fleet, values->settings, err);
    return rc;
}

int lp_fleet_read(const struct lp_node *map, struct lp_fleet *out, struct lp_error *err)
{
    /* Which keys apply depends on the provider, so that one is read ahead of the rest. */
    struct lp_fleet ahead = {0};
    const struct lp_node *provider = lp_node_get(map, "provider");
    int rc =
        provider ? lp_key_read(lp_keys_find(lp_fleet_keys, "provider"), provider, &ahead, err) : 0;
    LP_AUTO(lp_freep) struct values *values = NULL;
    if (rc == 0)
        rc = read_values(map, ahead.provider, &values, err);
    if (rc == 0)
        *out = values->fleet;
    return rc;
}

void *lp_fleet_settings(const struct lp_fleet *fleet)
{
    LP_AUTO(lp_freep) struct values *values = NULL;
    struct lp_error err;
    int rc = read_values(fleet->node, fleet->provider, &values, &err);
    assert(rc == 0); /* lp_fleet_read() has accepted the same map. */
    size_t size = settings_size(fleet->provider);
    return size ? memcpy(lp_alloc(size), values->settings, size) : NULL;
}

struct lp_node *lp_fleet_write(const struct lp_fleet *fleet)
{
    struct lp_node *map = lp_keys_write(lp_fleet_keys, LP_SCOPE_ALL, fleet);
    const struct lp_fleet_schema *schema = lp_provider_schema(fleet->provider);
    if (!schema)
        return map;
    LP_AUTO(lp_freep) void *settings = lp_fleet_settings(fleet);
    LP_AUTO(lp_node_freep)
    struct lp_node *own = lp_keys_write(schema->keys, LP_SCOPE_ALL, settings);
    for (size_t i = 0; i < own->count; i++)
        lp_node_put(map, own->items[i]->key, lp_node_copy(own->items[i]));
    if (schema->write)
        schema->write(settings, map);
    return map;
}

const struct lp_node *lp_fleet_location(const struct lp_fleet *fleet, const char *path)
{
    const struct lp_node *node = lp_node_get_path(fleet->node, path);
    return node ? node : fleet->node;
}

bool lp_fleet_tolerates(const struct lp_fleet *fleet, uint32_t reported)
{
    return reported >= fleet->agents ||
           (double)(fleet->agents - reported) <= fleet->max_lost * fleet->agents + 1e-9;
}
