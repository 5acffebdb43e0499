function export(model, path, varargin)
%EXPORT Write the model as C, ONNX or JSON, by the path's extension.
%   nntrain.export(model, 'pump.c', 'name', 'pump', 'floats', true)
%   With 'level' or 'deviation', C and ONNX also give each row's uncertainty.
parser = inputParser();
parser.addParameter('name', '');
parser.addParameter('floats', false);
parser.addParameter('level', 0);
parser.addParameter('deviation', false);
parser.parse(varargin{:});
given = parser.Results;
nntrain.internal.call('export', model, {}, nntrain.internal.bytes_of(path), ...
    nntrain.internal.bytes_of(given.name), double([given.floats, given.level, given.deviation]));
end
