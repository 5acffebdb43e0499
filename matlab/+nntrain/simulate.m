function varargout = simulate(model, u, start, level)
%SIMULATE Run a plant free on the inputs u.
%   y = nntrain.simulate(model, u) starts from rest.
%   y = nntrain.simulate(model, u, start) first follows the measured outputs of the first rows.
%   [y, low, high] = nntrain.simulate(model, u, start, level) adds a band, by default at 0.9.
if nargin < 3, start = []; end
if nargin < 4, level = 0.9; end
if nargout < 2, level = []; end
inputs = nntrain.internal.columns_of(u, 'x', model.inputs);
measured = nntrain.internal.columns_of(start, 'y', model.targets);
warmup = 0;
for k = 1:numel(measured)
    warmup = numel(measured(k).values);
    measured(k).values(end + 1:numel(inputs(1).values), 1) = NaN;
end
[columns, options] = nntrain.internal.with_roles(inputs, measured, {'warmup', warmup});
varargout = nntrain.internal.transposed(nntrain.internal.call('predict', model, options, columns, level));
end
