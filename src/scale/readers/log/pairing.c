#include "scale/readers/log/pairing.h"

#include <stdlib.h>

struct lp_log_links {
    uint32_t suspect_before; /* In its slot. */
    uint32_t ended_before;   /* In its thread. */
    enum lp_log_clock clock;
};

/* One name and level in one thread. */
struct lp_log_slot {
    uint32_t open;
    uint32_t replaced; /* Entries whose exits may yet come. */
    uint32_t suspect;  /* The last call paired since the first of those. */
};

static const char overlapping[] = "overlapping_calls";

void lp_log_pairing_done(struct lp_log_pairing *pairing)
{
    free(pairing->places);
    free(pairing->links);
    free(pairing->last_ended);
    free(pairing->slots);
    lp_interner_done(&pairing->threads);
    lp_interner_done(&pairing->slot_names);
}

static struct lp_call *call_at(const struct lp_log_pairing *pairing, uint32_t call)
{
    return &pairing->reading->calls->items[pairing->first + call];
}

static uint32_t find_thread(struct lp_log_pairing *pairing, struct lp_slice text)
{
    uint32_t thread = lp_interner_add(&pairing->threads, text);
    if (thread == pairing->thread_count)
        *LP_APPEND(pairing->last_ended, pairing->thread_count) = LP_NO_CALL;
    return thread;
}

static struct lp_log_place place_of(struct lp_log_pairing *pairing,
                                    const struct lp_log_record *record)
{
    /* No key has a line's end in it, so none can be taken for a context. */
    LP_AUTO(lp_freep)
    char *context = lp_format("%.*s\n%.*s", LP_SLICE_ARGUMENTS(record->prefix.process),
                              LP_SLICE_ARGUMENTS(record->prefix.request));
    struct lp_log_place place = {
        .open_line = record->line,
        .close_line = LP_STILL_OPEN,
        .context = find_thread(pairing, lp_slice_of(context)),
        .level = record->event.level,
        .by_request = record->event.key.size == 0 && record->prefix.request.size > 0,
    };
    place.thread = record->event.key.size ? find_thread(pairing, record->event.key) : place.context;
    return place;
}

static struct lp_log_slot *find_slot(struct lp_log_pairing *pairing,
                                     const struct lp_log_place *place, struct lp_slice name)
{
    const uint32_t key[] = {place->thread, place->level,
                            lp_interner_add(&pairing->reading->calls->names, name)};
    uint32_t slot =
        lp_interner_add(&pairing->slot_names, (struct lp_slice){(const char *)key, sizeof(key)});
    if (slot == pairing->slot_count)
        *LP_APPEND(pairing->slots, pairing->slot_count) =
            (struct lp_log_slot){.open = LP_NO_CALL, .suspect = LP_NO_CALL};
    return &pairing->slots[slot];
}

static uint32_t add_call(struct lp_log_pairing *pairing, const struct lp_log_record *record,
                         const struct lp_log_place *place, const char *fault)
{
    struct lp_call *call = lp_calls_add(pairing->reading, record->event.name, record->line);
    call->start_ns = record->ns;
    call->placed = record->clock != LP_CLOCK_NONE;
    call->scale = record->scale;
    call->fault = fault;
    *LP_APPEND(pairing->places, pairing->count) = *place;
    *LP_APPEND(pairing->links, pairing->link_count) =
        (struct lp_log_links){LP_NO_CALL, LP_NO_CALL, record->clock};
    return (uint32_t)pairing->count - 1;
}

static uint32_t close_open(struct lp_log_pairing *pairing, struct lp_log_slot *slot,
                           const struct lp_log_record *record)
{
    uint32_t index = slot->open;
    struct lp_call *call = call_at(pairing, index);
    bool stated = record->event.duration.size > 0;
    bool stamped = record->clock != LP_CLOCK_NONE && record->clock == pairing->links[index].clock;
    call->seconds = stated ? record->stated_s : lp_call_seconds(call->start_ns, record->ns);
    call->fault = stated || stamped ? NULL : "no_time_stamp";
    if (isnan(call->scale))
        call->scale = record->scale;
    if (slot->replaced > 0 && !stated) {
        pairing->links[index].suspect_before = slot->suspect;
        slot->suspect = index;
    }
    slot->open = LP_NO_CALL;
    return index;
}

/* A call that is logged only at its end encloses the deeper ones logged just before it. */
static uint32_t add_stated(struct lp_log_pairing *pairing, const struct lp_log_record *record,
                           struct lp_log_place *place)
{
    int64_t start_ns = record->ns;
    if (record->clock != LP_CLOCK_NONE && record->stated_s > 0 && record->stated_s < 1e9 &&
        record->ns > INT64_MIN / 2)
        start_ns -= (int64_t)(record->stated_s * 1e9);
    for (uint32_t inner = pairing->last_ended[place->thread];
         inner != LP_NO_CALL && pairing->places[inner].level > place->level;
         inner = pairing->links[inner].ended_before) {
        const struct lp_call *earlier = call_at(pairing, inner);
        if (record->clock == LP_CLOCK_WRITTEN &&
            lp_call_seconds(earlier->start_ns, start_ns) > earlier->seconds)
            break;
        place->open_line = LP_MIN(place->open_line, pairing->places[inner].open_line);
    }
    uint32_t index = add_call(pairing, record, place, NULL);
    call_at(pairing, index)->start_ns = start_ns;
    call_at(pairing, index)->seconds = record->stated_s;
    /* When the line arrived says too little of when such a call ran. */
    call_at(pairing, index)->placed = record->clock == LP_CLOCK_WRITTEN;
    return index;
}

static uint32_t add_stray_exit(struct lp_log_pairing *pairing, struct lp_log_slot *slot,
                               const struct lp_log_record *record, const struct lp_log_place *place)
{
    if (slot->replaced > 0) {
        slot->replaced--;
        for (uint32_t i = slot->suspect; i != LP_NO_CALL; i = pairing->links[i].suspect_before)
            call_at(pairing, i)->fault = overlapping;
        slot->suspect = LP_NO_CALL;
    }
    return add_call(pairing, record, place, "unmatched_exit");
}

uint32_t lp_log_pair(struct lp_log_pairing *pairing, const struct lp_log_record *record)
{
    struct lp_log_place place = place_of(pairing, record);
    struct lp_log_slot *slot = find_slot(pairing, &place, record->event.name);
    if (record->event.kind == LP_LOG_ENTRY) {
        if (slot->open != LP_NO_CALL) {
            pairing->places[slot->open].close_line = record->line;
            slot->replaced++;
        }
        slot->open = add_call(pairing, record, &place, "unmatched_entry");
        return slot->open;
    }
    uint32_t call = slot->open != LP_NO_CALL ? close_open(pairing, slot, record)
                    : record->event.duration.size > 0
                        ? add_stated(pairing, record, &place)
                        : add_stray_exit(pairing, slot, record, &place);
    pairing->places[call].close_line = record->line;
    pairing->places[call].finished = true;
    pairing->links[call].ended_before = pairing->last_ended[place.thread];
    pairing->last_ended[place.thread] = call;
    return call;
}
