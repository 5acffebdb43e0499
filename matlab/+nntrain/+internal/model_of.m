function model = model_of(parts)
% A model is a plain value, so it needs no freeing and may go into a MAT file.
decode = @(texts) cellfun(@(bytes) native2unicode(bytes, 'UTF-8'), texts, 'UniformOutput', false);
model.file = parts{1};
model.summary = jsondecode(native2unicode(parts{2}, 'UTF-8'));
model.inputs = decode(parts{3});
model.targets = decode(parts{4});
model.classes = decode(parts{5});
if ~isempty(parts{6}), model.classes = parts{6}; end
end
