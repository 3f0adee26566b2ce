#include "load/overlap.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

#define SHARED_WITH_EXPORT_BITS 48
#define HASHES_AT_ONCE 4

/* A mark is text: the digit of its role, and then the hash. */
void lp_mark_add(struct lp_input_summary *input, enum lp_mark_role role, uint64_t hash)
{
    *LP_APPEND(input->marks, input->mark_count) = lp_format("%d%016" PRIx64, (int)role, hash);
}

static bool is_telling(const struct lp_histogram *samples)
{
    /* Each bin is worth a bit or more, and the total takes away at most 32. */
    return samples->bin_count >= SHARED_WITH_EXPORT_BITS + 32 ||
           lp_samples_bits(samples) >= SHARED_WITH_EXPORT_BITS;
}

static uint64_t hash_bin(uint64_t hash, struct lp_bin bin)
{
    return lp_random_derive(lp_random_derive(hash, bin.slot), bin.count);
}

void lp_mark_samples(struct lp_input_summary *input, const struct lp_histogram *samples,
                     bool in_log)
{
    if (is_telling(samples))
        lp_mark_add(input, in_log ? LP_MARK_HAS : LP_MARK_FORBIDS, lp_hash_samples(0, samples));
}

/* Each step of a hash waits for the last, so several are found in hardly more time than one. */
void lp_mark_timeline(struct lp_input_summary *input, const struct lp_timeline *timeline)
{
    for (size_t first = 0; first < timeline->count; first += HASHES_AT_ONCE) {
        const struct lp_interval *items = &timeline->items[first];
        const size_t count = LP_MIN(timeline->count - first, HASHES_AT_ONCE);
        uint64_t hashes[HASHES_AT_ONCE] = {0};
        size_t most_bins = 0;
        for (size_t i = 0; i < count; i++)
            most_bins = LP_MAX(most_bins, items[i].latency.bin_count);
        for (size_t bin = 0; bin < most_bins; bin++)
            for (size_t i = 0; i < count; i++)
                if (bin < items[i].latency.bin_count)
                    hashes[i] = hash_bin(hashes[i], items[i].latency.bins[bin]);
        for (size_t i = 0; i < count; i++)
            if (is_telling(&items[i].latency))
                lp_mark_add(input, LP_MARK_FORBIDS, hashes[i]);
    }
}

uint64_t lp_hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = lp_random_derive(hash, (unsigned char)*text);
    return hash;
}

uint64_t lp_hash_samples(uint64_t hash, const struct lp_histogram *samples)
{
    for (size_t i = 0; i < samples->bin_count; i++)
        hash = hash_bin(hash, samples->bins[i]);
    return hash;
}

uint64_t lp_hash_measurement(const char *id)
{
    LP_AUTO(lp_freep) char *whole = lp_strndup(id, strcspn(id, "+"));
    return lp_hash_text(1, whole);
}

/* A count varies by about its square root, and a slot's being in use is worth a bit. The total is
 * left out, since a rate fixes it. */
double lp_samples_bits(const struct lp_histogram *samples)
{
    double bits = 0;
    for (size_t i = 0; i < samples->bin_count; i++)
        bits += samples->bins[i].count == 1 ? 1 : 1 + log2((double)samples->bins[i].count) / 2;
    return samples->count ? bits - log2((double)samples->count) / 2 : 0;
}

void lp_overlaps_done(struct lp_overlaps *overlaps)
{
    lp_interner_done(&overlaps->marks);
    free(overlaps->owners);
    *overlaps = (struct lp_overlaps){0};
}

struct key {
    char text[24];
};

/* False if the mark does not have `role`; else its text with the role `as`. */
static bool key_of(const char *mark, enum lp_mark_role role, enum lp_mark_role as, struct key *key)
{
    if (mark[0] != '0' + (int)role && mark[0] != '0' + LP_MARK_BOTH)
        return false;
    key->text[0] = (char)('0' + (int)as);
    *(char *)mempcpy(key->text + 1, mark + 1, strnlen(mark + 1, 16)) = '\0';
    return true;
}

static struct lp_slice slice_of(const struct key *key)
{
    return (struct lp_slice){key->text, strlen(key->text)};
}

/* Its own marks, and those that follow from its id, which the oldest results have too. An id is
 * that of the whole measurement and, for a file that grows, "+" and that of its start. */
static struct lp_inputs with_all_marks(const struct lp_inputs *inputs)
{
    struct lp_inputs all = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        lp_inputs_add_copy(&all, &inputs->items[i]);
        lp_mark_add(&all.items[i], LP_MARK_BOTH, lp_hash_measurement(inputs->items[i].id));
        const char *start = strchr(inputs->items[i].id, '+');
        if (start && strcmp(inputs->items[i].format, "longpole") != 0)
            lp_mark_add(&all.items[i], LP_MARK_BOTH,
                        lp_hash_text(lp_hash_text(2, inputs->items[i].format), start));
    }
    return all;
}

/* The index of an input that this one overlaps, or SIZE_MAX. */
static size_t find_overlap(const struct lp_overlaps *overlaps, const struct lp_input_summary *input)
{
    for (size_t i = 0; i < input->mark_count; i++) {
        for (enum lp_mark_role role = LP_MARK_HAS; role <= LP_MARK_FORBIDS; role++) {
            struct key key;
            if (!key_of(input->marks[i], role, LP_MARK_BOTH - role, &key))
                continue;
            uint32_t number = lp_interner_find(&overlaps->marks, slice_of(&key));
            if (number != LP_NO_NAME)
                return overlaps->owners[number];
        }
    }
    return SIZE_MAX;
}

static void remember(struct lp_overlaps *overlaps, const struct lp_input_summary *input,
                     size_t index)
{
    for (size_t i = 0; i < input->mark_count; i++) {
        for (enum lp_mark_role role = LP_MARK_HAS; role <= LP_MARK_FORBIDS; role++) {
            struct key key;
            if (key_of(input->marks[i], role, role, &key) &&
                lp_interner_add(&overlaps->marks, slice_of(&key)) == overlaps->count)
                *LP_APPEND(overlaps->owners, overlaps->count) = index;
        }
    }
}

int lp_overlaps_add(struct lp_overlaps *overlaps, struct lp_inputs *merged,
                    const struct lp_inputs *inputs, struct lp_error *err)
{
    LP_AUTO(lp_inputs_done) struct lp_inputs all = with_all_marks(inputs);
    for (size_t i = 0; i < all.count; i++) {
        size_t other = find_overlap(overlaps, &all.items[i]);
        if (other != SIZE_MAX)
            return lp_error_invalid(
                err,
                "holds the same measurement as %s, in whole or in part, which would count twice",
                merged->items[other].name);
    }
    for (size_t i = 0; i < all.count; i++) {
        remember(overlaps, &all.items[i], merged->count);
        lp_inputs_add_copy(merged, &inputs->items[i]);
    }
    return 0;
}
