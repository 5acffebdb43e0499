function varargout = forecast(model, y, steps, level, u, future)
%FORECAST Continue the series y for so many steps.
%   [values, low, high] = nntrain.forecast(model, y, steps, level), by default at 0.9
%   nntrain.forecast(model, y, steps, level, u, future) is for a model with inputs:
%   u has their past, beside y, and future has a row for each step.
if nargin < 4, level = 0.9; end
if nargin < 6, u = []; future = []; end
if nargout < 2, level = []; end
[columns, options] = nntrain.internal.with_roles(nntrain.internal.columns_of(u, 'x', model.inputs), ...
    nntrain.internal.columns_of(y, 'y', model.targets), {});
varargout = nntrain.internal.transposed(nntrain.internal.call('forecast', model, options, columns, ...
    nntrain.internal.columns_of(future, 'x', model.inputs), steps, level));
end
