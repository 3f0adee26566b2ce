#include "cli/choice_flags.h"

int lp_choice_flag_read(const struct lp_arguments *arguments, const char *name,
                        const char *const *choices, uint32_t *out, struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, name);
    if (!text)
        return 0;
    LP_AUTO(lp_freep) char *flag = lp_format("--%s", name);
    LP_AUTO(lp_node_freep) struct lp_node *value = lp_node_string(text, "the command line");
    const struct lp_key key = {flag, .field = LP_FIELD_U32, .choices = choices};
    return lp_key_read(&key, value, out, err);
}

int lp_spelling_flags_read(const struct lp_arguments *arguments, struct lp_spelling *out,
                           struct lp_error *err)
{
    uint32_t order = 0;
    uint32_t mark = 0;
    int rc = lp_choice_flag_read(arguments, "date-order", lp_date_order_names, &order, err);
    if (rc == 0)
        rc = lp_choice_flag_read(arguments, "decimal", lp_decimal_names, &mark, err);
    *out = (struct lp_spelling){order, mark};
    return rc;
}
