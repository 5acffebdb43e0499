function result = call(command, model, options, varargin)
% Calls the gateway, and passes on its messages with the options spelt as they are here.
if isstruct(model), model = model.file; end
for i = 1:numel(options)
    options{i} = nntrain.internal.bytes_of(spelt(options{i}));
end
try
    [result, messages] = nntrain_mex(nntrain.internal.bytes_of(command), model, options, varargin{:});
catch failure
    if ~strcmp(failure.identifier, 'nntrain:error'), rethrow(failure); end
    error('nntrain:error', '%s', respelt(regexprep(failure.message, '^nntrain_mex: ', '')));
end
if isempty(messages), return; end
for line = regexp(native2unicode(messages, 'UTF-8'), '[^\n]+', 'match')
    warning('nntrain:note', '%s', respelt(line{1}));
end
end

function text = spelt(value)
if iscell(value)
    text = strjoin(cellfun(@spelt, value(:)', 'UniformOutput', false), ',');
elseif islogical(value)
    words = {'no', 'yes'};
    text = spelt(words(value + 1));
elseif isnumeric(value)
    text = sprintf('%.17g,', value);
    text = text(1:end - 1);
else
    text = strjoin(cellstr(value), ',');
end
end

function message = respelt(message)
message = regexprep(message, '; nnt_option_at.*| or FILE', '');
for flag = regexp(message, '--[a-z][a-z0-9-]*', 'match')
    message = regexprep(message, flag{1}, ['''', strrep(flag{1}(3:end), '-', '_'), ''''], 'once');
end
end
