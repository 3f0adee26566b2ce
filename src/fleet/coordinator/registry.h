/* Who is in the fleet: the agents that said hello, their seats, and what became of them. A zeroed
 * struct with `wanted` set is empty. */
#pragma once

#include "base/interner.h"
#include "fleet/protocol.h"
#include "result/result.h"

#define LP_NO_SEAT UINT32_MAX

struct lp_member {
    const char *name;
    char *host;
    char *token; /* NULL until it has said hello. */
    char *fault; /* Why it is no longer counted on, or NULL. */
    uint32_t seat;
    uint64_t heard_ns;
    bool prepared;
};

struct lp_registry {
    uint32_t wanted;
    uint32_t present;         /* Until seats are given. */
    struct lp_member **seats; /* `wanted` of them, once given. */
    /* The rest is private. */
    struct lp_interner names;
    struct lp_member *members; /* By the name's number. */
    size_t count;
    bool by_name; /* Only those expected are let in. */
};

void lp_registry_done(struct lp_registry *muster);
void lp_registry_expect(struct lp_registry *muster, const char *name, const char *host);
/* Reads a hello. One that comes after seats were given changes nothing. */
void lp_registry_greet(struct lp_registry *muster, const struct lp_heard *hello,
                       struct lp_warnings *warnings);
/* The sender, noted as heard; NULL if it is no member, or has been given up on. */
struct lp_member *lp_registry_hear(struct lp_registry *muster, const struct lp_heard *heard);
/* Takes the text. Before seats are given, the agent may still come again. */
void lp_registry_lose(struct lp_registry *muster, struct lp_member *member, char *fault);
/* The next member from `*index` on that was last heard before the time; NULL if there is none. */
struct lp_member *lp_registry_next_silent(const struct lp_registry *muster, uint64_t before_ns,
                                          size_t *index);
/* Those present first: in the order expected, or else by name. The rest get a fault. */
void lp_registry_give_seats(struct lp_registry *muster);
