function model = load_model(path)
%LOAD_MODEL Open a model file.
%   model = nntrain.load_model('pump.nnt')
model = nntrain.internal.model_of(nntrain.internal.call('load', [], {}, nntrain.internal.bytes_of(path)));
end
