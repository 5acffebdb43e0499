function bytes = bytes_of(text)
% Text as the gateway takes it.
bytes = unicode2native([char(text), char(0)], 'UTF-8');
end
