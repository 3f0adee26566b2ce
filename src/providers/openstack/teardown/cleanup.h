/* `longpole cleanup` for a run on OpenStack; see `clean_up` in providers/provider.h. */
#pragma once

#include "providers/provider.h"

int lp_os_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
