/* One fit that every rival makes: a layer of tanh units and a linear output, from the same first weights. */
#ifndef LM_PEERS_H
#define LM_PEERS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fit_task {
    int rows, inputs, units;
    double *x, *y;   /* standardised */
    double *weights; /* each hidden unit's and then the output's, with the bias last */
    double goal;     /* the mean squared error to reach */
} fit_task;

/* ALGLIB's general LM with an analytic Jacobian. Returns whether it reached the goal. */
int alglib_reaches_goal(const fit_task *task);

/* ALGLIB's own trainer of nets, which draws its weights and takes no goal. Returns its mean squared error. */
double alglib_trains_net(const fit_task *task);

#ifdef __cplusplus
}
#endif

#endif
