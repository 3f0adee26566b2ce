#include "workloads/http/protocol_keys.h"

const char *const lp_http_version_names[] = {"http1", "h2", "auto", NULL};
const char *const lp_tls_version_names[] = {"any", "1.2", "1.3", NULL};

int lp_protocol_keys_check(const struct lp_job *job, struct lp_error *err)
{
    if (lp_job_given(job, "key_file") && !lp_job_given(job, "cert_file"))
        return lp_node_invalid(lp_job_location(job, "key_file"), err,
                               "key_file: give its certificate too, as cert_file");
    return 0;
}
