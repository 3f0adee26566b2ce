#include "text/locale.h"

#include <stddef.h>

const char *const lp_date_order_names[] = {"auto", "dmy", "mdy", NULL};
const char *const lp_decimal_names[] = {"auto", "point", "comma", NULL};
