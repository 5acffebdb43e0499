function scores = evaluate(model, X, y, varargin)
%EVALUATE Score the model on these rows, beside a baseline.
%   scores = nntrain.evaluate(model, X, y)
%   A plant is scored on its free run. The options are 'warmup', 'one_step',
%   'weight' and 'sequence'.
targets = model.targets;
if ~isempty(model.classes) && isnumeric(y) && ~isvector(y), targets = {}; end % one-hot
[columns, options] = nntrain.internal.with_roles(nntrain.internal.columns_of(X, 'x', model.inputs), ...
    nntrain.internal.columns_of(y, 'y', targets), varargin);
scores = jsondecode(native2unicode(nntrain.internal.call('evaluate', model, options, columns), 'UTF-8'));
end
