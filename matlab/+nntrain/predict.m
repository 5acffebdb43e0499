function varargout = predict(model, X, level)
%PREDICT Predict each row of X.
%   y = nntrain.predict(model, X)
%   [y, low, high, deviation] = nntrain.predict(model, X, level), by default at 0.9
%   [class, probabilities] = nntrain.predict(model, X), in the order of model.classes
if nargin < 3, level = 0.9; end
if nargout < 2 || ~isempty(model.classes), level = []; end
varargout = nntrain.internal.transposed(nntrain.internal.call('predict', model, {'target', 'none'}, ...
    nntrain.internal.columns_of(X, 'x', model.inputs), level));
if isempty(model.classes), return; end
classes = varargout{1}(:, 1);
if iscell(model.classes)
    names = [model.classes, {''}];
    classes(isnan(classes)) = numel(model.classes);
    classes = reshape(names(classes + 1), [], 1);
end
varargout = {classes, varargout{1}(:, 2:end)};
end
