// A C++ host: owning handles, exceptions, a lambda as the callback, and one model shared by two threads.
//
// Build: c++ -std=c++11 -O2 -I. examples/host.cpp -pthread -o host
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <cmath>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

struct release {
    void operator()(nnt_data *data) const { nnt_data_free(data); }
    void operator()(nnt_model *model) const { nnt_model_free(model); }
    void operator()(nnt_options *options) const { nnt_options_free(options); }
};

template <class T> using owned = std::unique_ptr<T, release>;

void check(const nnt_error &err) {
    if (err.status != NNT_OK) throw std::runtime_error(err.message);
}

// The callback must not throw, since it is called from C.
owned<nnt_model> fit(const std::vector<double> &x, const std::vector<double> &y, const char *settings, long &epochs) {
    nnt_error err = {};
    const owned<nnt_options> options(nnt_options_create(settings, &err));
    const owned<nnt_data> data(nnt_data_create(y.size(), x.data(), 1, y.data(), 1, nullptr, NNT_TASK_REGRESS, &err));
    check(err);
    nnt_train_options *train = nnt_options_for_train(options.get());
    train->user = &epochs;
    train->callback = [](const nnt_progress *progress, void *user) {
        *static_cast<long *>(user) = progress->epoch;
        return 0;
    };
    owned<nnt_model> model(nnt_fit(data.get(), nnt_options_for_net(options.get()), train, &err));
    check(err);
    return model;
}

double predict(const nnt_model *model, double x) {
    nnt_error err = {};
    double y = 0;
    nnt_predict(model, 1, &x, 1, &y, 1, &err);
    check(err);
    return y;
}

} // namespace

int main(int argc, char **argv) try {
    std::vector<double> x(100), y(x.size());
    for (size_t i = 0; i < x.size(); i++) y[i] = std::sin(x[i] = 0.06 * static_cast<double>(i));
    long epochs = 0;
    const owned<nnt_model> model = fit(x, y, argc > 1 ? argv[1] : "algorithm=lm hidden=6 epochs=100", epochs);
    std::future<double> other = std::async(std::launch::async, predict, model.get(), 2.0);
    std::cout << "After " << epochs << " epochs, sin(1) is " << predict(model.get(), 1) << " and sin(2) is "
              << other.get() << '\n';
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
