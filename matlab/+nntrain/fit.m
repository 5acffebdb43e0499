function model = fit(X, y, varargin)
%FIT Train a model of the targets y on the inputs X, with a sample in each row.
%   model = nntrain.fit(X, y) searches for the best model of a table.
%   model = nntrain.fit(u, y, 'net', 'dynamic') identifies a plant.
%   model = nntrain.fit([], y) fits a series to its own past.
%
%   X and y are each a matrix, a table, or a struct of columns; NaN is a missing
%   value. Name-value pairs give the options of `nntrain train`, as in
%   'hidden', [20 10] or 'noise_decay', 2. Those named 'weight', 'group',
%   'sequence' and 'gradients' take the values themselves, a row for each sample.
%   model.summary tells what was chosen, and how well it scores.
[columns, options] = nntrain.internal.with_roles(nntrain.internal.columns_of(X, 'x', {}), ...
    nntrain.internal.columns_of(y, 'y', {}), varargin);
model = nntrain.internal.model_of(nntrain.internal.call('fit', [], options, columns));
end
