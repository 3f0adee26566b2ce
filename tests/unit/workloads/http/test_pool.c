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
    struct lp_job job;
    struct lp_counters counters;
    struct lp_flow flow;
    struct lp_http_exchange exchanges[SLOTS];
    struct lp_request requests[SLOTS];
    struct lp_pool *pool;

    struct lp_socket *sockets[8]; /* In the order that they began to connect. */
    size_t connects, closes, cancels;
    struct lp_pool_stream *submitted[8];
    size_t submits;
    int failures[SLOTS];
} t;

static void note_end(struct lp_http_exchange *exchange, int failure, uint64_t now_ns)
{
    (void)now_ns;
    assert_int_equal(t.failures[exchange->request->slot], 0);
    t.failures[exchange->request->slot] = failure;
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

static bool fake_opened(struct lp_pool_connection *connection, uint64_t now_ns)
{
    (void)now_ns;
    assert_int_equal(connection->transport.state, LP_CONNECTION_OPEN);
    return true;
}

static void fake_submit(struct lp_pool_stream *stream)
{
    t.submitted[t.submits++] = stream;
}

static void fake_cancel(struct lp_pool_connection *connection, struct lp_pool_stream *stream,
                        uint64_t now_ns)
{
    (void)connection, (void)now_ns;
    assert_null(stream->exchange);
    t.cancels++;
}

static const struct lp_protocol protocol = {
    .stream_size = sizeof(struct lp_pool_stream) + 8,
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
    static const struct lp_address address = {.v4.sin_family = AF_INET};
    static const struct lp_url url = {0};
    t = (struct fixture){
        .io.ops = &ops,
        .origins = {{&url, &address, .address_count = 1},
                    {&url, &address, .address_count = 1, .first_address = 1}},
        .target = {.origins = t.origins,
                   .origin_count = 2,
                   .given_origin_count = 2,
                   .address_count = 2,
                   .protocol = &protocol,
                   .streams = 3},
        .flow = {.job = &t.job, .shared = &t.target, .io = &t.io, .slot_count = SLOTS},
    };
    lp_counters_init(&t.counters, "http");
    t.flow.counters = &t.counters;
    t.pool = lp_pool_new(&t.flow);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    lp_pool_free(t.pool);
    lp_counters_done(&t.counters);
    return 0;
}

static void send_to(uint32_t slot, uint32_t origin)
{
    static const struct lp_http_request messages[] = {{.origin = 0}, {.origin = 1}};
    static const struct lp_http_reply_events events = {.ended = note_end};
    t.requests[slot].slot = slot;
    t.exchanges[slot] =
        (struct lp_http_exchange){&t.requests[slot], &messages[origin], .events = &events};
    lp_pool_send(t.pool, &t.exchanges[slot]);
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
    assert_int_equal(lp_pool_size(&t.flow, SLOTS), 4);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        send_to(slot, 0);
    assert_int_equal(t.connects, 2);
    assert_int_equal(t.submits, 0);
    connected(0, 1);
    assert_int_equal(t.submits, 3);
    assert_ptr_equal(t.submitted[0]->connection, t.submitted[2]->connection);
    assert_false(t.submitted[1]->reused);

    lp_stream_end(t.submitted[1], 0, 2);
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
    lp_pool_retire(t.submitted[0]->connection);
    lp_stream_resend(t.submitted[1]);
    lp_stream_resend(t.submitted[0]);
    connected(1, 3);
    assert_int_equal(t.connects, 2);
    assert_int_equal(t.submits, 4);
    assert_ptr_equal(t.submitted[2], t.submitted[1]); /* In the order that they came. */
    assert_int_equal(t.closes, 0);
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
