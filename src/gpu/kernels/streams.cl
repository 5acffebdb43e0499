/* Runs of dynamic nets, a group for each stream. The control's step counts on from time.now by rows.per_step. */

KERNEL follow(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
              GLOBAL const real *w, GLOBAL real *frames, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    const int now = a.time.now + control->step * a.rows.per_step, end = now + min(a.steps, steps_left(&a, GROUP, now));
    const stage s = open_stage(net, w, frames, frames, GROUP, now, &a, local_memory);
    nnti_gpu_loss loss = no_loss();
    for (int t = now; t < end; t++) {
        loss = step_forward(&s, stream_sample(store, list, &a, GROUP, t), t, loss, &a, local_memory);
        keep_frame(&s, t, &a);
        BARRIER;
    }
    REJOIN;
    if (a.task == NNTI_FIND_LOSS) keep_loss(losses, GROUP, loss, &a);
}

/* Leaves each stream's gradient. It goes by windows, short of the next record, and the errors of each travel back
 * through the window before as well. */
KERNEL backpropagate(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
                     GLOBAL const real *w, GLOBAL real *frames, GLOBAL real *bptt_buffers, GLOBAL real *partials,
                     GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    const int now = a.time.now + control->step * a.rows.per_step, end = now + min(a.steps, steps_left(&a, GROUP, now));
    const stage s = open_stage(net, w, frames, bptt_buffers, GROUP, now, &a, local_memory);
    GLOBAL real *partial = partials + GROUP * a.net.weights;
    nnti_gpu_loss loss = no_loss();
    SHARE(i, now < end ? 0 : a.net.weights) { partial[i] = 0; }
    BARRIER;
    for (int t = now; t < end;) {
        int n = 1;
        while (n < min(a.time.window, end - t) && age_of(stream_sample(store, list, &a, GROUP, t + n), &a)) n++;
        for (const int stop = t + n; t < stop; t++) {
            loss = step_forward(&s, stream_sample(store, list, &a, GROUP, t), t, loss, &a, local_memory);
            keep_frame(&s, t, &a);
            BARRIER;
        }
        REJOIN;
        const int steps = steps_in(frame_of(&s, &a, t - 1), &a), depth = min(n + a.time.window, steps);
        SHARE(e, depth * a.net.outputs) {
            const int ago = e / a.net.outputs, k = e % a.net.outputs;
            s.bptt[ago * a.net.inner + a.net.last + k] =
                ago < n ? frame_of(&s, &a, t - 1 - ago)[part_of(&a, ERROR) + k] : 0;
        }
        BARRIER;
        step_back(&s, t - 1, depth, &a);
        SHARE(i, a.net.weights) {
            partial[i] =
                (t - n > now ? partial[i] : 0) + bptt_gradient(&s, tap_of(net, &a.net, i), t - 1, depth, steps, &a);
        }
        BARRIER;
    }
    REJOIN;
    keep_loss(losses, GROUP, loss, &a);
}
