/* ALGLIB's two ways to fit a net by Levenberg-Marquardt. */
#include "lm_peers.h"

#include <libalglib/dataanalysis.h>
#include <libalglib/optimization.h>

#include <cmath>

namespace {

struct Fit {
    const fit_task *task;
    alglib::minlmstate state;
    bool reached;
};

double residual(const fit_task &task, const double *w, long row, double *slopes) {
    const long inputs = task.inputs, last = task.units * (inputs + 1);
    const double *x = task.x + row * inputs;
    double y = w[last + task.units];
    for (long j = 0, at = 0; j < task.units; j++, at += inputs + 1) {
        double sum = w[at + inputs];
        for (long i = 0; i < inputs; i++) sum += w[at + i] * x[i];
        const double h = 1 - 2 / (1 + std::exp(2 * sum)), delta = w[last + j] * (1 - h * h);
        y += w[last + j] * h;
        if (!slopes) continue;
        for (long i = 0; i < inputs; i++) slopes[at + i] = delta * x[i];
        slopes[at + inputs] = delta;
        slopes[last + j] = h;
    }
    if (slopes) slopes[last + task.units] = 1;
    return y - task.y[row];
}

void residuals(const alglib::real_1d_array &w, alglib::real_1d_array &r, void *context) {
    const fit_task &task = *static_cast<Fit *>(context)->task;
    for (int row = 0; row < task.rows; row++) r[row] = residual(task, w.getcontent(), row, nullptr);
}

void jacobian(const alglib::real_1d_array &w, alglib::real_1d_array &r, alglib::real_2d_array &j, void *context) {
    const fit_task &task = *static_cast<Fit *>(context)->task;
    for (int row = 0; row < task.rows; row++) r[row] = residual(task, w.getcontent(), row, j[row]);
}

void watch(const alglib::real_1d_array &, double squares, void *context) {
    Fit &fit = *static_cast<Fit *>(context);
    if (squares > fit.task->goal * fit.task->rows) return;
    fit.reached = true;
    alglib::minlmrequesttermination(fit.state);
}

} // namespace

int alglib_reaches_goal(const fit_task *task) {
    Fit fit = {task, alglib::minlmstate(), false};
    alglib::real_1d_array w;
    w.setcontent(task->units * (task->inputs + 2) + 1, task->weights);
    alglib::minlmcreatevj(task->rows, w, fit.state);
    alglib::minlmsetcond(fit.state, 0, 1000);
    alglib::minlmsetxrep(fit.state, true);
    alglib::minlmoptimize(fit.state, residuals, jacobian, watch, &fit);
    return fit.reached;
}

double alglib_trains_net(const fit_task *task) {
    alglib::real_2d_array rows;
    alglib::multilayerperceptron net;
    alglib::mlpreport report;
    alglib::ae_int_t status = 0;
    rows.setlength(task->rows, task->inputs + 1);
    for (int r = 0; r < task->rows; r++)
        for (int i = 0; i <= task->inputs; i++)
            rows[r][i] = i < task->inputs ? task->x[r * task->inputs + i] : task->y[r];
    alglib::mlpcreate1(task->inputs, task->units, 1, net);
    alglib::mlptrainlm(net, rows, task->rows, 0.001, 1, status, report);
    return std::pow(alglib::mlprmserror(net, rows, task->rows), 2);
}
