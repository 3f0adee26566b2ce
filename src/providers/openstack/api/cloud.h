/* First contact with a cloud. */
#pragma once

#include "providers/openstack/api/call.h"

/* Finds the credentials, logs in and agrees on Nova's
 * microversion. Borrows `patience`. -EINVAL if the credentials are missing or are refused. */
int lp_os_cloud_open(const struct lp_os_source *source, const struct lp_retry *patience,
                     struct lp_os_cloud **out, struct lp_error *err);
void lp_os_cloud_close(struct lp_os_cloud *cloud);
/* For messages: its name, its openrc file, or its auth_url. */
const char *lp_os_cloud_name(const struct lp_os_cloud *cloud);
/* Whether two logins lead to one region of one cloud. */
bool lp_os_cloud_same(const struct lp_os_cloud *a, const struct lp_os_cloud *b);
/* What that compares: a new string. */
char *lp_os_cloud_address(const struct lp_os_cloud *cloud);
