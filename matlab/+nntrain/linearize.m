function varargout = linearize(model, u, y)
%LINEARIZE Give a plant's discrete-time matrices at the state where a record ends.
%   [A, B, C, D, gain] = nntrain.linearize(model, u, y), for ss(A, B, C, D, Ts)
[columns, options] = nntrain.internal.with_roles(nntrain.internal.columns_of(u, 'x', model.inputs), ...
    nntrain.internal.columns_of(y, 'y', model.targets), {});
varargout = nntrain.internal.transposed(nntrain.internal.call('linearize', model, options, columns));
end
