/* The messages and the outcome of a gRPC call, which http2.c carries. A request's body is one
 * message: JSON to be encoded if its Content-Type says so, and otherwise the message's own bytes.
 */
#pragma once

#include "workloads/http/exchange.h"
#include "workloads/http/protocols/protobuf.h"

enum {
    LP_GRPC_UNKNOWN = 2,
    LP_GRPC_UNIMPLEMENTED = 12,
    LP_GRPC_UNAUTHENTICATED = 16,
    LP_GRPC_STATUS_LAST = 16
};

/* What is kept of the requests of one shape. It starts zeroed; its owner frees `body`. */
struct lp_grpc_shape {
    struct lp_buffer body;
    const struct lp_protobuf_method *method;
};

/* One for each stream. */
struct lp_grpc_call;

/* Makes *call if it is NULL. Gives the body to send, which lasts until the next start. `schema` and
 * `shape` may be NULL. */
int lp_grpc_start(struct lp_grpc_call **call, const struct lp_protobuf *schema,
                  const struct lp_http_request *request, struct lp_grpc_shape *shape,
                  struct lp_slice *body, struct lp_error *err);
void lp_grpc_call_free(struct lp_grpc_call *call);

/* Takes the next bytes of the reply. An exchange that wants the body gets JSON if the method is in
 * the schema, as a list if it streams; otherwise it gets the messages' own bytes. */
void lp_grpc_receive(struct lp_grpc_call *call, struct lp_http_exchange *exchange,
                     struct lp_slice piece);
/* Gives 0 or the call's failure. `status` is -1 if the reply had no grpc-status. */
int lp_grpc_finish(struct lp_grpc_call *call, struct lp_http_exchange *exchange, int32_t status,
                   struct lp_slice grpc_message);
