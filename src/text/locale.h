/* What a file cannot always say about itself, and a user states with a flag. A command that reads
 * tables offers both, under the names that the readers' messages give:
 *
 *     --date-order auto|dmy|mdy    --decimal auto|point|comma
 *
 * Zeroed, both are taken from the file's own evidence. */
#pragma once

enum lp_date_order {
    LP_DATE_ORDER_AUTO,
    LP_DAY_FIRST,
    LP_MONTH_FIRST,
};

enum lp_decimal {
    LP_DECIMAL_AUTO,
    LP_DECIMAL_POINT,
    LP_DECIMAL_COMMA,
};

struct lp_locale {
    enum lp_date_order date_order;
    enum lp_decimal decimal;
};

/* The flags' choices, in the enums' order and ending with NULL. */
extern const char *const lp_date_order_names[];
extern const char *const lp_decimal_names[];
