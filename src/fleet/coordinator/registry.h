/* Who is in the fleet: the agents that said hello, their indexes, and what became of them. A zeroed
 * struct with `wanted` set is empty. */
#pragma once

#include "base/interner.h"
#include "fleet/protocol.h"
#include "result/result.h"

#define LP_NO_INDEX UINT32_MAX

struct lp_member {
    const char *name;
    char *host;
    char *token; /* NULL until it has said hello. */
    char *public_key;
    char *fault; /* Why it is no longer counted on, or NULL. */
    uint32_t index;
    uint64_t seen_ns;
    bool prepared;
    bool has_failed; /* Its fault is an error that it met, and not that it was lost. */
};

struct lp_registry {
    uint32_t wanted;
    uint32_t present;            /* Until indexes are given. */
    struct lp_member **by_index; /* By index: `wanted` of them, once indexes are given. */
    /* The rest is private. */
    struct lp_interner names;
    struct lp_member *members; /* By the name's number. */
    size_t count;
    bool by_name; /* Only those expected are let in. */
};

void lp_registry_done(struct lp_registry *registry);
void lp_registry_expect(struct lp_registry *registry, const char *name, const char *host);
/* Reads a hello. One that comes after indexes were given changes nothing. */
void lp_registry_add_hello(struct lp_registry *registry, const struct lp_message *hello,
                           struct lp_warnings *warnings);
/* The sender, noted as alive; NULL if it is no member, or has been given up on. */
struct lp_member *lp_registry_sender(struct lp_registry *registry,
                                     const struct lp_message *message);
/* Takes the text. Before indexes are given, the agent may still come again. */
void lp_registry_lose(struct lp_registry *registry, struct lp_member *member, char *fault);
/* The next member from `*index` on that last sent something before the time; NULL if there is none.
 */
struct lp_member *lp_registry_next_silent(const struct lp_registry *registry, uint64_t before_ns,
                                          size_t *index);
/* Those present first: in the order expected, or else by name. The rest get a fault. */
void lp_registry_assign_indexes(struct lp_registry *registry);
