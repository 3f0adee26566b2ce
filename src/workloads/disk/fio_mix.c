#include "workloads/disk/fio_mix.h"

#include <math.h>

#include "base/memory.h"

/* L'Ecuyer's taus88: three shift registers of `bits` bits, each moved on by `step` at a time. */
static const struct {
    uint32_t bits, tap, step;
} registers[] = {{31, 13, 12}, {29, 2, 4}, {28, 3, 17}};

/* The numbers by which fio gets from randseed to the generator of the mix. */
#define SEED_FACTOR UINT32_C(0x9e370001)
enum {
    SEED_POWER = 8,
    STREAM = 4,
    FIRST_WORD = 53,
    WORD_FACTOR = 69069,
    DISCARDED_DRAWS = 6,
};

static uint32_t draw(struct lp_fio_mix *mix)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < LP_COUNT(registers); i++) {
        uint32_t word = mix->words[i];
        uint32_t fed = (word ^ word << registers[i].tap) >> (registers[i].bits - registers[i].step);
        mix->words[i] = (word & UINT32_MAX << (32 - registers[i].bits)) << registers[i].step ^ fed;
        sum ^= mix->words[i];
    }
    return sum;
}

void lp_fio_mix_init(struct lp_fio_mix *mix, uint32_t seed, uint32_t clone, double read_share)
{
    *mix = (struct lp_fio_mix){.read_percent = (uint32_t)lround(read_share * 100)};
    for (int i = 0; i < SEED_POWER; i++)
        seed *= SEED_FACTOR;
    seed = seed * clone + STREAM;
    uint32_t word = FIRST_WORD;
    for (size_t i = 0; i < LP_COUNT(registers); i++) {
        uint32_t least = UINT32_MAX >> registers[i].bits;
        word = word * WORD_FACTOR ^ seed;
        word += word < least ? least : 0;
        mix->words[i] = word;
    }
    for (int i = 0; i < DISCARDED_DRAWS; i++)
        draw(mix);
}

void lp_fio_mix_note_sent(struct lp_fio_mix *mix, bool writes)
{
    mix->writes = writes;
    mix->counts[writes]++;
}

bool lp_fio_mix_next(struct lp_fio_mix *mix)
{
    if (mix->counts[mix->writes] < mix->least_count)
        return mix->writes;
    bool writes = (uint64_t)draw(mix) * 100 >> 32 >= mix->read_percent;
    uint32_t percent = writes ? 100 - mix->read_percent : mix->read_percent;
    if (writes != mix->writes)
        mix->least_count = mix->counts[mix->writes] * percent / 100;
    return writes;
}
