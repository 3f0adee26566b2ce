/* The pool under a protocol with three streams, on a loop whose events the test makes. */
#include "workloads/http/pool.h"

#include "unit.h"

#include "workloads/http/target.h"

enum {
    SLOTS = 4
};

static struct fixture {
    struct lp_io io;
    struct lp_http_origin origins[2];
    struct lp_http_target target;
    struct lp_flow flow;
    struct lp_request requests[SLOTS];
    struct lp_pool *pool;

    struct lp_socket *sockets[8]; /* In the order that they began to connect. */
    size_t connects, closes, cancels;
    struct lp_stream *submitted[8];
    size_t submits;
    int failures[SLOTS];
} t;

/* Takes the place of the flow's own, which the linker then leaves in the archive. */
void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns)
{
    (void)flow, (void)now_ns;
    assert_int_equal(t.failures[request->slot], 0);
    t.failures[request->slot] = failure;
}

static void fake_connect(struct lp_io *io, struct lp_socket *socket, const struct lp_address *to)
{
    (void)io, (void)to;
    t.sockets[t.connects++] = socket;
}

static void fake_close(struct lp_io *io, struct lp_socket *socket)
{
    (void)io;
    t.closes++;
    lp_socket_close(socket);
}

static void fake_opened(struct lp_pool_connection *connection)
{
    assert_int_equal(connection->transport.state, LP_CONNECTION_OPEN);
}

static void fake_submit(struct lp_stream *stream)
{
    t.submitted[t.submits++] = stream;
}

static void fake_cancel(struct lp_pool_connection *connection, struct lp_stream *stream,
                        uint64_t now_ns)
{
    (void)connection, (void)now_ns;
    assert_null(stream->request);
    t.cancels++;
}

static const struct lp_protocol protocol = {
    .streams = 3,
    .connection_size = sizeof(struct lp_pool_connection) + 64,
    .opened = fake_opened,
    .submit = fake_submit,
    .ended = lp_pool_abort,
    .cancel = fake_cancel,
};

static int set_up(void **state)
{
    (void)state;
    static const struct lp_socket_ops sockets = {.connect = fake_connect, .close = fake_close};
    static const struct lp_io_ops ops = {.sockets = &sockets};
    t = (struct fixture){
        .io.ops = &ops,
        .origins = {{.address.v4.sin_family = AF_INET}, {.address.v4.sin_family = AF_INET}},
        .target = {.origins = t.origins, .origin_count = 2},
        .flow = {.shared = &t.target, .io = &t.io, .slot_count = SLOTS},
    };
    t.pool = lp_pool_new(&t.flow, &protocol);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    lp_pool_free(t.pool);
    return 0;
}

static void send_to(uint32_t slot, uint32_t origin)
{
    static const struct lp_http_choice choices[] = {{.origin = 0}, {.origin = 1}};
    t.requests[slot].slot = slot;
    lp_pool_send(t.pool, &t.requests[slot], &choices[origin]);
}

static void connected(size_t index, uint64_t now_ns)
{
    t.sockets[index]->events->connected(t.sockets[index], now_ns);
}

static void ended(size_t index, int error, uint64_t now_ns)
{
    t.sockets[index]->events->ended(t.sockets[index], error, now_ns);
}

TEST(three_slots_share_a_connection_and_wait_for_it_to_open)
{
    assert_int_equal(lp_pool_size(&t.flow, &protocol, SLOTS), 4);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        send_to(slot, 0);
    assert_int_equal(t.connects, 2);
    assert_int_equal(t.submits, 0);
    connected(0, 1);
    assert_int_equal(t.submits, 3);
    assert_ptr_equal(t.submitted[0]->connection, t.submitted[2]->connection);
    assert_false(t.submitted[1]->reused);

    assert_ptr_equal(lp_stream_release(t.submitted[1]), &t.requests[1]);
    send_to(1, 0);
    assert_int_equal(t.connects, 2);
    assert_true(t.submitted[3]->reused);
}

TEST(a_connection_that_ends_fails_its_own_requests_only)
{
    send_to(0, 0);
    send_to(1, 1);
    send_to(2, 0);
    send_to(3, 0);
    connected(0, 1);
    ended(0, ECONNRESET, 2);
    ended(2, ECONNREFUSED, 2);
    const int want[SLOTS] = {ECONNRESET, 0, ECONNRESET, ECONNREFUSED};
    assert_memory_equal(t.failures, want, sizeof want);
}

TEST(cancelling_on_an_open_connection_is_left_to_the_protocol)
{
    send_to(0, 0);
    connected(0, 1);
    lp_pool_cancel(t.pool, &t.requests[0], 2);
    assert_int_equal(t.cancels, 1);
    assert_int_equal(t.closes, 0);
}

TEST(an_opening_connection_is_closed_with_its_last_request)
{
    send_to(0, 0);
    send_to(1, 0);
    lp_pool_cancel(t.pool, &t.requests[0], 2);
    assert_int_equal(t.closes, 0);
    lp_pool_cancel(t.pool, &t.requests[1], 2);
    assert_int_equal(t.closes, 1);
    assert_int_equal(t.cancels, 0);
}

TEST(resent_requests_share_the_new_connection)
{
    send_to(0, 0);
    send_to(1, 0);
    connected(0, 1);
    lp_pool_close(t.submitted[0]->connection, 2);
    lp_pool_resend(t.submitted[0], 2);
    lp_pool_resend(t.submitted[1], 2);
    connected(1, 3);
    assert_int_equal(t.connects, 2);
    assert_int_equal(t.submits, 4);
    assert_int_equal(lp_pool_figures(t.pool).resent, 2);
}

TEST(connections_are_counted_inside_the_window_only)
{
    assert_false(lp_pool_connect(t.pool, SLOTS));
    for (size_t i = 0; i < 3; i++)
        connected(i, 10);
    ended(3, ECONNREFUSED, 10);
    assert_true(lp_pool_connect(t.pool, SLOTS));
    t.flow.window = (struct lp_window){.begin_ns = 50, .start_ns = 100, .stop_ns = 200};
    assert_near(lp_pool_figures(t.pool).held, 3, 0);

    ended(0, 0, 60);  /* Two from the start, */
    ended(1, 0, 125); /* one from a quarter of the way, */
    send_to(0, 0);
    connected(4, 175); /* two for the last quarter. */
    send_to(1, 1);
    connected(5, 300);
    assert_near(lp_pool_figures(t.pool).held, 1.5, 0);
    assert_int_equal(lp_pool_figures(t.pool).opened, 1);
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(three_slots_share_a_connection_and_wait_for_it_to_open),
        POOL_TEST(a_connection_that_ends_fails_its_own_requests_only),
        POOL_TEST(cancelling_on_an_open_connection_is_left_to_the_protocol),
        POOL_TEST(an_opening_connection_is_closed_with_its_last_request),
        POOL_TEST(resent_requests_share_the_new_connection),
        POOL_TEST(connections_are_counted_inside_the_window_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
