#include "fleet/coordinator/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* Bounds what hellos from made-up agents can cost. */
#define SPARE_NAMES 10000

void lp_registry_done(struct lp_registry *muster)
{
    for (size_t i = 0; i < muster->count; i++) {
        free(muster->members[i].host);
        free(muster->members[i].token);
        free(muster->members[i].fault);
    }
    free(muster->members);
    free(muster->seats);
    lp_interner_done(&muster->names);
}

static struct lp_member *find(const struct lp_registry *muster, const char *name)
{
    uint32_t number = lp_interner_find(&muster->names, lp_slice_of(name));
    return number == LP_NO_NAME ? NULL : &muster->members[number];
}

static struct lp_member *find_or_add(struct lp_registry *muster, const char *name)
{
    uint32_t number = lp_interner_add(&muster->names, lp_slice_of(name));
    if (number == muster->count)
        *LP_APPEND(muster->members, muster->count) = (struct lp_member){
            .name = lp_interner_text(&muster->names, number), .seat = LP_NO_SEAT};
    return &muster->members[number];
}

void lp_registry_expect(struct lp_registry *muster, const char *name, const char *host)
{
    muster->by_name = true;
    struct lp_member *member = find_or_add(muster, name);
    if (!member->host)
        member->host = lp_strdup(host);
}

static bool is_present(const struct lp_member *member)
{
    return member->token && !member->fault;
}

void lp_registry_greet(struct lp_registry *muster, const struct lp_heard *hello,
                       struct lp_warnings *warnings)
{
    const char *name = lp_heard_name(hello, "agent");
    const char *token = lp_heard_name(hello, "token");
    const char *host = lp_cursor_text(lp_cursor_field(hello->body, "host"));
    if (lp_cursor_failed(hello->body) || muster->seats)
        return;
    bool has_room = !muster->by_name && muster->count < (size_t)muster->wanted + SPARE_NAMES;
    struct lp_member *member = has_room ? find_or_add(muster, name) : find(muster, name);
    if (!member)
        return;
    /* The later is kept, since the earlier may be its own former self. */
    if (is_present(member) && strcmp(member->token, token) != 0)
        lp_warnings_add(warnings, "agent_name",
                        "more than one agent came as %s; only the last counts", name);
    muster->present += !is_present(member);
    free(member->token);
    free(LP_TAKE(member->fault));
    member->token = lp_strdup(token);
    member->heard_ns = lp_now_ns();
    if (!member->host)
        member->host = lp_strndup(host, LP_MIN(strlen(host), 255));
}

struct lp_member *lp_registry_hear(struct lp_registry *muster, const struct lp_heard *heard)
{
    struct lp_member *member = find(muster, lp_heard_name(heard, "agent"));
    const char *token = lp_heard_name(heard, "token");
    if (!member || !is_present(member) || strcmp(member->token, token) != 0)
        return NULL;
    member->heard_ns = lp_now_ns();
    return !muster->seats || member->seat != LP_NO_SEAT ? member : NULL;
}

void lp_registry_lose(struct lp_registry *muster, struct lp_member *member, char *fault)
{
    muster->present -= is_present(member);
    free(member->fault);
    member->fault = fault;
}

struct lp_member *lp_registry_next_silent(const struct lp_registry *muster, uint64_t before_ns,
                                          size_t *index)
{
    while (*index < muster->count) {
        struct lp_member *member = &muster->members[(*index)++];
        if (is_present(member) && member->heard_ns < before_ns &&
            (!muster->seats || member->seat != LP_NO_SEAT))
            return member;
    }
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct lp_member *const *)a)->name, (*(struct lp_member *const *)b)->name);
}

void lp_registry_give_seats(struct lp_registry *muster)
{
    /* No agent can have such a name. */
    while (muster->count < muster->wanted) {
        LP_AUTO(lp_freep) char *name = lp_format("#%zu", muster->count + 1);
        find_or_add(muster, name);
    }
    struct lp_member **seats = muster->seats =
        lp_alloc_array(muster->count, sizeof(struct lp_member *));
    size_t count = 0;
    for (size_t i = 0; i < muster->count; i++)
        if (is_present(&muster->members[i]))
            seats[count++] = &muster->members[i];
    if (!muster->by_name)
        qsort(seats, count, sizeof(struct lp_member *), by_name);
    for (size_t i = 0; i < muster->count; i++)
        if (!is_present(&muster->members[i]))
            seats[count++] = &muster->members[i];
    for (uint32_t seat = 0; seat < muster->wanted; seat++) {
        seats[seat]->seat = seat;
        if (!seats[seat]->token)
            seats[seat]->fault = lp_strdup("never came");
    }
}
