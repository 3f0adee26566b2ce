/* A plan's `fleet:`: how many agents there are, and which provider makes their hosts. The keys here
 * are those that every provider shares. A provider declares its own in an lp_fleet_schema. */
#pragma once

#include "base/keys.h"

#define LP_AGENTS_MAX 100000

/* Borrows from the map that it was read from. */
struct lp_fleet {
    const struct lp_node *node;
    uint32_t provider; /* An index into lp_provider_names. */
    uint32_t agents;
    uint64_t timeout_ns;
    uint64_t join_timeout_ns; /* 0 leaves it to the provider. */
    uint64_t interval_ns;
    double max_lost; /* A share of a step's agents. */
};

/* Whether a step of its agents counts although only so many reported. */
bool lp_fleet_tolerates(const struct lp_fleet *fleet, uint32_t reported);

/* The keys of a map inside `fleet:`, for the key reference and the JSON Schema. */
struct lp_fleet_section {
    const char *title; /* In Markdown. */
    const struct lp_key *keys;
    const char *id;
    /* The keys whose value is such a map, each in the section of that id, which for a provider's
     * own keys is its name. Unused ones are zero. */
    struct {
        const char *section, *key;
    } held_by[3];
    bool may_be_text; /* Those keys also take a single value. */
};

/* What a provider adds to `fleet:`. */
struct lp_fleet_schema {
    const struct lp_key *keys; /* They fill the provider's settings, and have no scope. */
    size_t settings_size;
    /* Optional. Reads the nested maps, and checks the rules that span keys. Allocates nothing. */
    int (*finish)(const struct lp_fleet *fleet, void *settings, struct lp_error *err);
    /* Optional. Puts the nested maps, with their defaults, into the resolved `fleet:`. */
    void (*write)(const void *settings, struct lp_node *map);
    const struct lp_fleet_section *sections; /* NULL, or ends with a row that has no title. */
};

/* The program defines these two; see cli/providers.c. The names end with NULL. A provider without
 * keys of its own has no schema. */
extern const char *const lp_provider_names[];
const struct lp_fleet_schema *lp_provider_schema(uint32_t provider);

extern const struct lp_key lp_fleet_keys[]; /* The shared ones. */

/* Checks the provider's keys too. */
int lp_fleet_read(const struct lp_node *map, struct lp_fleet *out, struct lp_error *err);
/* The provider's settings, new, for free(). They borrow from the fleet's map. */
void *lp_fleet_settings(const struct lp_fleet *fleet);
/* A new map with every default filled in. */
struct lp_node *lp_fleet_write(const struct lp_fleet *fleet);
/* The place for a message about a key such as "clients.zones", given or not. */
const struct lp_node *lp_fleet_location(const struct lp_fleet *fleet, const char *path);
