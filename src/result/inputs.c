#include "result/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static void account_done(struct lp_input_summary *account)
{
    free(account->name);
    free(account->format);
    free(account->id);
    free(account->latency);
    for (size_t i = 0; i < account->reason_count; i++)
        free(account->left_out[i].reason);
    free(account->left_out);
}

void lp_inputs_done(struct lp_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        account_done(&inputs->items[i]);
    free(inputs->items);
    *inputs = (struct lp_inputs){0};
}

void lp_inputs_add_copy(struct lp_inputs *inputs, const struct lp_input_summary *account)
{
    struct lp_input_summary *copy = LP_APPEND(inputs->items, inputs->count);
    copy->name = lp_strdup(account->name);
    copy->format = lp_strdup(account->format);
    copy->id = lp_strdup(account->id);
    copy->latency = lp_strdup(account->latency);
    copy->used = account->used;
    for (size_t i = 0; i < account->reason_count; i++)
        lp_input_leave_out(copy, account->left_out[i].reason, account->left_out[i].count);
}

void lp_input_leave_out(struct lp_input_summary *account, const char *reason, uint64_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < account->reason_count; i++) {
        if (strcmp(account->left_out[i].reason, reason) == 0) {
            account->left_out[i].count += count;
            return;
        }
    }
    *LP_APPEND(account->left_out, account->reason_count) =
        (struct lp_left_out){lp_strdup(reason), count};
}

uint64_t lp_input_left_out(const struct lp_input_summary *account)
{
    uint64_t count = 0;
    for (size_t i = 0; i < account->reason_count; i++)
        count += account->left_out[i].count;
    return count;
}
