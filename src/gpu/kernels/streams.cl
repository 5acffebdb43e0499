/* Runs of dynamic nets, a group for each stream. The control's step counts on from time.now by rows.pace. */

KERNEL follow(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
              GLOBAL const real *w, GLOBAL real *all_frames, GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    GLOBAL real *frames = all_frames + GROUP * a.time.keep * a.time.frame;
    const int now = a.time.now + control->step * a.rows.pace, end = now + min(a.steps, steps_left(&a, GROUP, now));
    nnti_gpu_loss loss = losses[GROUP];
    for (int t = now; t < end; t++)
        loss = step_forward(net, w, stream_sample(store, list, &a, GROUP, t), frames, t, loss, &a, room);
    REJOIN;
    if (ITEM == 0) losses[GROUP] = loss;
}

/* Leaves each stream's gradient. It goes by windows, short of the next record, and the errors of each travel back
 * through the window before as well. */
KERNEL backpropagate(table net, GLOBAL const nnti_gpu_control *control, GLOBAL const real *store, table list,
                     GLOBAL const real *w, GLOBAL real *all_frames, GLOBAL real *trails, GLOBAL real *partials,
                     GLOBAL nnti_gpu_loss *losses, WITH(nnti_gpu_call a)) {
    GLOBAL real *frames = all_frames + GROUP * a.time.keep * a.time.frame, *partial = partials + GROUP * a.net.weights;
    GLOBAL real *trail = trails + GROUP * trail_size(&a, 2 * a.time.window);
    const int now = a.time.now + control->step * a.rows.pace, end = now + min(a.steps, steps_left(&a, GROUP, now));
    nnti_gpu_loss loss = losses[GROUP];
    SHARE(i, a.net.weights) partial[i] = 0;
    BARRIER;
    for (int t = now; t < end;) {
        int n = 1;
        while (n < min(a.time.window, end - t) && age_of(stream_sample(store, list, &a, GROUP, t + n), &a)) n++;
        for (const int stop = t + n; t < stop; t++)
            loss = step_forward(net, w, stream_sample(store, list, &a, GROUP, t), frames, t, loss, &a, room);
        REJOIN;
        const int steps = steps_in(frame_of(frames, &a, t - 1), &a), depth = min(n + a.time.window, steps);
        SHARE(e, depth * a.net.outputs) {
            const int ago = e / a.net.outputs, k = e % a.net.outputs;
            trail[ago * a.net.inner + a.net.last + k] =
                ago < n ? frame_of(frames, &a, t - 1 - ago)[part_of(&a, ERROR) + k] : 0;
        }
        BARRIER;
        step_back(net, w, frames, trail, t - 1, depth, &a);
        SHARE(i, a.net.weights)
        partial[i] += trail_gradient(tap_of(net, &a.net, i), frames, trail, t - 1, depth, steps, &a);
        BARRIER;
    }
    REJOIN;
    if (ITEM == 0) losses[GROUP] = loss;
}
