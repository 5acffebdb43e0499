function save_model(model, path)
%SAVE_MODEL Write a model file, which nntrain.load_model, Python, C and the command line all read.
%   nntrain.save_model(model, 'pump.nnt')
nntrain.internal.call('save', model, {}, nntrain.internal.bytes_of(path));
end
