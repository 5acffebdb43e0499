%!shared X, y, brief, u, level
%! warning('off', 'nntrain:note');
%! rand('seed', 1); randn('seed', 1);
%! X = 2 * rand(300, 3) - 1;
%! y = sin(2 * X(:, 1)) + X(:, 2) .^ 2 + 0.05 * randn(300, 1);
%! brief = {'algorithm', 'lm', 'hidden', [6 3], 'epochs', 30};
%! u = kron(2 * rand(100, 1) - 1, ones(5, 1));
%! level = filter([0 0.4], [1 -0.8], u) + 0.01 * randn(500, 1);

%!test # intervals
%! model = nntrain.fit(X(1:200, :), y(1:200), 'effort', 'quick');
%! [fitted, low, high, deviation] = nntrain.predict(model, X(201:end, :), 0.9);
%! assert(mean(low < y(201:end) & y(201:end) < high) > 0.8);
%! assert(mean(deviation), 0.055, 0.02);
%! scores = nntrain.evaluate(model, X(201:end, :), y(201:end));
%! assert(scores.rmse, sqrt(mean((fitted - y(201:end)) .^ 2)), 1e-6);

%!test # text and gaps
%! sites = {'Nord'; 'Süd'};
%! rows = struct('x', [NaN; X(2:end, 1)], 'site', {sites(1 + (X(:, 2) > 0))});
%! model = nntrain.fit(rows, X(:, 1) + (X(:, 2) > 0), brief{:});
%! assert(model.inputs, {'x', 'site'});
%! assert(nntrain.predict(model, struct('site', 'Süd', 'x', 0.5)), 1.5, 0.05);
%! warning('error', 'nntrain:note', 'local');
%! fail("nntrain.predict(model, struct('x', 0, 'site', 'West'))", 'site');

%!test # classes
%! names = {'cat'; 'dog'};
%! [classes, chances] = nntrain.predict(nntrain.fit(X, names(1 + (y > 0.3)), brief{:}), X);
%! assert(mean(strcmp(classes, names(1 + (y > 0.3)))) > 0.9);
%! assert(sum(chances, 2), ones(300, 1), 1e-5);
%! model = nntrain.fit(X, 7 * (y > 0.3) - 2, 'task', 'classify', brief{:});
%! assert(model.classes, [-2 5]);
%! assert(unique(nntrain.predict(model, X)), [-2; 5]);

%!test # roles
%! model = nntrain.fit(X, [y, -y], 'group', mod(1:300, 4), 'weight', ones(1, 300), 'validation', 0.15, brief{:});
%! assert(model.summary.validation.rows, 75);
%! assert(size(nntrain.predict(model, X(1, :))), [1 2]);

%!test # columns in another order, left out, one-hot, or in a matrix
%! model = nntrain.fit(X, struct('p', y, 'q', 9 - y), 'ignore', 1, brief{:});
%! scores = nntrain.evaluate(model, X, struct('q', 9 - y, 'p', y));
%! assert(scores.rmse < 1);
%! hot = double([y > 0.3, y <= 0.3]);
%! scores = nntrain.evaluate(nntrain.fit(X, hot, 'task', 'classify', brief{:}), X, hot);
%! assert(scores.accuracy > 0.9);
%! model = nntrain.fit(struct('v', X), y, brief{:});
%! assert(nntrain.predict(model, struct('v', X(1, :))), y(1), 0.3);

%!test # files
%! model = nntrain.fit(X, y, brief{:});
%! other = nntrain.fit(X, -y, brief{:});
%! nntrain.save_model(model, 'pump.nnt');
%! nntrain.export(model, 'pump.h', 'name', 'valve', 'floats', true);
%! assert(any(strfind(fileread('pump.h'), 'valve_predict')));
%! before = nntrain.predict(model, X);
%! assert(nntrain.predict(other, X), -before, 0.2);
%! clear nntrain_mex
%! assert(nntrain.predict(nntrain.load_model('pump.nnt'), X), before);

%!test # plant
%! model = nntrain.fit(u(1:400), level(1:400), 'net', 'dynamic', 'effort', 'quick');
%! [run, low, high] = nntrain.simulate(model, u(371:end), level(371:400));
%! assert(run(31:end), level(401:end), 0.05);
%! assert(all(low(31:end) < run(31:end) & run(31:end) < high(31:end)));
%! assert(nntrain.forecast(model, level(1:400), 100, 0.9, u(1:400), u(401:end)), level(401:end), 0.05);
%! [A, B, C, D, gain] = nntrain.linearize(model, u, level);
%! assert([C / (eye(size(A)) - A) * B + D, gain], [2 2], 0.06);

%!test # series
%! sales = 100 + (1:84) + 20 * sin(pi * (1:84) / 6) + randn(1, 84);
%! [values, low, high] = nntrain.forecast(nntrain.fit([], sales(1:72)), sales(1:72), 12);
%! assert(values, sales(73:end)', 6);
%! assert(high(12) - low(12) > high(1) - low(1));

%!error <'noise_decay'> nntrain.fit(X, y, 'algorithm', 'adam', 'noise_decay', 1)
%!error <'x2'.*infinite> nntrain.fit([X(:, 1), Inf(300, 1)], y)
%!error <give each sample a row> nntrain.fit(X', y')
%!error <with 3 columns> nntrain.predict(nntrain.fit(X, y, brief{:}), X(:, 1:2))
%!error <real numbers> nntrain.fit(X * 1i, y)
%!error <hiden> nntrain.fit(X, y, 'hiden', 3)
%!error id=nntrain:error nntrain.predict(struct('file', uint8(1:9), 'inputs', {{}}, 'classes', []), X)
%!error <nntrain.fit> nntrain_mex()
